twofold_add_test(governor_tests SOURCES governor_test.cpp input_test.cpp
                 LIBRARIES twofold_core twofold_protected_run)
add_dependencies(governor_tests fake_nvml)
target_compile_definitions(governor_tests PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples/governor"
                           FAKE_NVML="$<TARGET_SONAME_FILE:fake_nvml>")

find_library(TWOFOLD_EGL EGL)
find_library(TWOFOLD_GLES GLESv2)
if(TARGET twofold-gles AND TWOFOLD_EGL AND TWOFOLD_GLES)
  add_executable(gles_client gles_client.cpp)
  set_target_properties(gles_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(gles_client PRIVATE ${TWOFOLD_EGL} ${TWOFOLD_GLES} ${CMAKE_DL_LIBS})
  target_compile_options(gles_client PRIVATE -O0)
  add_dependencies(governor_tests gles_client)
endif()

if(TARGET governed-cameras)
  # It checks its pictures.
  add_test(NAME example_governed_cameras COMMAND governed-cameras --rows 72 --cameras 1 --seconds 1
           --stated-watts 20 --cannot-charge --plot ${CMAKE_CURRENT_BINARY_DIR}/runs.svg)
  twofold_set_test_environment(example_governed_cameras)
  set_tests_properties(example_governed_cameras PROPERTIES FAIL_REGULAR_EXPRESSION "governed:[^\n]* at 128x72")

  add_test(NAME gpu_governed_cameras COMMAND governed-cameras --seconds 4)
  twofold_set_test_environment(gpu_governed_cameras)
  set_tests_properties(gpu_governed_cameras PROPERTIES LABELS gpu RUN_SERIAL ON
                       SKIP_REGULAR_EXPRESSION "there is no GPU;name one of these GPUs")
endif()

twofold_add_fuzzer(csv-fuzzer csv_fuzzer.cpp LIBRARIES twofold_core
                   READERS src/support/csv.cpp src/realtime/governor/files.cpp src/realtime/governor/sheet.cpp
                           examples/kmeans/read_points.cpp)
