# Programs from Debian that nobody rebuilt. A missing one fails its test.

# Debian's Python modules belong to Debian's interpreter, which need not be the first on the PATH.
find_program(TWOFOLD_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)

# twofold_add_program_test(NAME [OPTIONS OF check_program.py] -- COMMAND...)
function(twofold_add_program_test name)
  add_test(NAME ${name} COMMAND ${TWOFOLD_SYSTEM_PYTHON} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_program.py
                                --twofold $<TARGET_FILE:twofold> ${ARGN})
  add_test(NAME ${name}_rmt COMMAND ${TWOFOLD_SYSTEM_PYTHON} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_program.py
           --twofold $<TARGET_FILE:twofold> --schemes intra-lds,intra-permute,inter,inter-fp ${ARGN})
  twofold_set_test_environment(${name})
  twofold_set_test_environment(${name}_rmt)
  set_tests_properties(${name}_rmt PROPERTIES LABELS slow TIMEOUT 7200 SKIP_RETURN_CODE 77)
endfunction()

foreach(routine xaxpy xdot xgemv xgemm)
  twofold_add_program_test(program_clblast_${routine} --results "[0-9]+ test.s. (?:passed|skipped|failed)"
                           -- clblast_test_${routine})
endforeach()
set_tests_properties(program_clblast_xgemm PROPERTIES LABELS slow TIMEOUT 3600)

# It exits with 0 even if its self-check fails.
twofold_add_program_test(program_clfft --results "Client Test [*]+PASS" -- clFFT-client)

twofold_add_program_test(program_pyopencl --runs 2
                         -- ${TWOFOLD_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/pyopencl_arrays.py)
twofold_add_program_test(program_opencv --runs 2
                         -- ${TWOFOLD_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/opencv_pipeline.py)
set_property(TEST program_opencv program_opencv_rmt APPEND PROPERTY ENVIRONMENT OPENCV_OPENCL_DEVICE=:CPU:)

# twofold_add_barrier_test(NAME PLACEMENT ARGUMENTS OF barrier_shapes.py...)
function(twofold_add_barrier_test name placement)
  add_test(NAME ${name} COMMAND twofold run --require-all --placement ${placement} -- ${TWOFOLD_SYSTEM_PYTHON}
                                ${CMAKE_CURRENT_SOURCE_DIR}/barrier_shapes.py ${ARGN})
  twofold_set_test_environment(${name})
endfunction()

# PoCL miscompiles these kernels, or others of their kind, unless their barriers are reshaped.
twofold_add_barrier_test(barrier_shapes auto 3 18 35 37 38 55 106 144 1009 1194 3112)
twofold_add_barrier_test(barrier_shapes_plain auto --plain 76 281 309 427 5210 5397 9050 21069 40616 60130)
twofold_add_barrier_test(barrier_shapes_self_placed self 586 2002 2109)
twofold_add_barrier_test(barrier_shapes_at_length auto 1-400)
twofold_add_barrier_test(barrier_shapes_plain_at_length auto --plain 1-400)
set_tests_properties(barrier_shapes_at_length barrier_shapes_plain_at_length PROPERTIES LABELS slow TIMEOUT 3600)
