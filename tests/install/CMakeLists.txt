if(NOT PROJECT_IS_TOP_LEVEL OR NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_install.sh ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
twofold_set_test_environment(install)
