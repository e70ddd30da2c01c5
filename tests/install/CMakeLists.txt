if(NOT (TWOFOLD_WITH_VISION AND TWOFOLD_CAN_OFFLOAD))
  return()
endif()

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_install.sh ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
twofold_set_test_environment(install)

set(check_subproject ${CMAKE_CURRENT_SOURCE_DIR}/check_subproject.sh ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
add_test(NAME subproject COMMAND ${check_subproject})
add_test(NAME subproject_slow COMMAND ${check_subproject} --build)
set_tests_properties(subproject_slow PROPERTIES LABELS slow TIMEOUT 3600)
