twofold_add_test(tiling_tests SOURCES planner_test.cpp tiling_test.cpp LIBRARIES twofold_flow twofold_core)
twofold_embed(tiling_tests tilingTestKernels kernels.cl)
twofold_embed_as_ptx(tiling_tests tilingTestKernelsPtx kernels.cl)
add_dependencies(tiling_tests tiled-flow)
if(TARGET fake_cuda)
  twofold_add_cuda_tests(tiling_tests)
endif()

# The suite checks that all its variants give the same bits.
add_test(NAME tiling_suite COMMAND twofold bench --suite tiling --quick)
twofold_set_test_environment(tiling_suite)
