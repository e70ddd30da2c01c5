set(python ${TWOFOLD_SYSTEM_PYTHON} -B)
add_test(NAME layers COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py ${PROJECT_SOURCE_DIR})
add_test(NAME layers_rules COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_includes_test.py)
