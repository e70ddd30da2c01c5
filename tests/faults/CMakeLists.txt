twofold_add_test(fault_tests SOURCES auto_guard_test.cpp campaign_test.cpp evidence_test.cpp in_place_test.cpp recovery_test.cpp
                 varying_test.cpp LIBRARIES twofold_core)
twofold_embed(fault_tests faultKernels kernels.cl)
twofold_embed_as_ptx(fault_tests faultKernelsPtx kernels.cl)
twofold_embed(fault_tests varyingKernels varying_kernels.cl)
twofold_embed_as_ptx(fault_tests varyingKernelsPtx varying_kernels.cl)
if(TARGET fake_cuda)
  twofold_add_cuda_tests(fault_tests)
endif()

twofold_add_test(inject_command_test SOURCES inject_command_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(inject_command_test edge-pipeline)
