if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

twofold_add_test(offload_tests SOURCES kernel_test.cpp protection_test.cpp queue_test.cpp
                 LIBRARIES twofold_support)
twofold_enable_offload(offload_tests)
target_compile_definitions(offload_tests PRIVATE CXX_COMPILER="${CMAKE_CXX_COMPILER}"
                           SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
if(TARGET fake_cuda)
  twofold_add_cuda_tests(offload_tests)
endif()

# These check their own results, and unlike the tests they are optimised.
function(twofold_add_offload_check name)
  add_test(NAME ${name} COMMAND ${ARGN})
  twofold_set_test_environment(${name})
  if(name MATCHES "^cuda_")
    twofold_use_fake_cuda(${name})
  endif()
endfunction()

foreach(example lookup ring)
  twofold_add_offload_check(example_offload_${example} offload-${example})
  if(TARGET fake_cuda)
    twofold_add_offload_check(cuda_example_offload_${example} offload-${example})
  endif()
endforeach()
