if(NOT (TWOFOLD_WITH_VISION AND TWOFOLD_CAN_OFFLOAD))
  return()
endif()

find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE opencv_core)
find_library(OPENCV_IMGPROC opencv_imgproc)
if(NOT (OPENCV_INCLUDE_DIR AND OPENCV_CORE AND OPENCV_IMGPROC))
  add_test(NAME image_tests COMMAND ${CMAKE_COMMAND} -E echo "Skipped: these need libopencv-imgproc-dev")
  set_tests_properties(image_tests PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

twofold_add_test(image_tests SOURCES agreement_test.cpp files_test.cpp language_test.cpp
                 LIBRARIES Twofold::image twofold_support ${OPENCV_CORE} ${OPENCV_IMGPROC})
twofold_enable_offload(image_tests)
target_include_directories(image_tests SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_compile_definitions(image_tests PRIVATE CXX_COMPILER="${CMAKE_CXX_COMPILER}"
                           SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
add_dependencies(image_tests perception)
if(TARGET fake_cuda)
  twofold_add_cuda_tests(image_tests)
endif()
