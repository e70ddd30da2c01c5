# Debian's Python modules belong to Debian's interpreter, which need not be the first on the PATH.
find_program(TWOFOLD_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)

add_test(NAME python COMMAND ${TWOFOLD_SYSTEM_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
twofold_set_test_environment(python)
set_property(TEST python APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/python
             TWOFOLD_BUILT=${PROJECT_BINARY_DIR} PTXAS=${CUDAToolkit_BIN_DIR}/ptxas)

set(check_wheel ${CMAKE_CURRENT_SOURCE_DIR}/check_wheel.sh ${TWOFOLD_SYSTEM_PYTHON} ${PROJECT_BINARY_DIR})
add_test(NAME wheel COMMAND ${check_wheel})
add_test(NAME wheel_from_git_slow COMMAND ${check_wheel} --from-git)
set_tests_properties(wheel_from_git_slow PROPERTIES LABELS slow TIMEOUT 3600)

twofold_add_test(process_c_test SOURCES process_c_test.cpp LIBRARIES Twofold::runtime twofold_support)
