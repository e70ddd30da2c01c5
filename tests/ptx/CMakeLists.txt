set(ptx_test_sources parser_test.cpp module_test.cpp addresses_test.cpp refusal_test.cpp command_test.cpp
                     tuning_test.cpp support.cpp)
# The kernels need nvcc, and running them needs the fake driver.
if(TARGET fake_cuda)
  set(cuda_files ${PROJECT_BINARY_DIR}/tests/cuda-files)
  twofold_nvcc(lifted_kernels.ptx kernels.cu OPTIONS -ptx -arch=sm_75 -lineinfo)
  twofold_nvcc(lifted_hardware_kernels.ptx hardware_kernels.cu OPTIONS -ptx -arch=sm_90a)
  twofold_add_test(ptx_test
    SOURCES ${ptx_test_sources} assembler_test.cpp execution_test.cpp
            ${cuda_files}/lifted_kernels.ptx ${cuda_files}/lifted_hardware_kernels.ptx
    LIBRARIES twofold_protected_run twofold_core twofold_ptx fake_cuda CUDA::toolkit)
  twofold_use_fake_cuda(ptx_test)
  set_source_files_properties(assembler_test.cpp PROPERTIES
                              COMPILE_DEFINITIONS TWOFOLD_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
else()
  twofold_add_test(ptx_test SOURCES ${ptx_test_sources} no_toolkit_test.cpp LIBRARIES twofold_protected_run twofold_core twofold_ptx)
endif()

get_target_property(parser_sources twofold_ptx SOURCES)
list(TRANSFORM parser_sources PREPEND src/ptx/)
twofold_add_fuzzer(ptx-fuzzer parser_fuzzer.cpp READERS ${parser_sources})
