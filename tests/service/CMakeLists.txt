twofold_add_test(service_tests SOURCES packets_test.cpp service_test.cpp
                 LIBRARIES twofold_packet_readers twofold_core)
twofold_embed(service_tests serviceTestFunctions functions.cl)
twofold_embed_as_ptx(service_tests serviceTestFunctionsPtx functions.cl)
if(TARGET classify-packets)
  add_dependencies(service_tests classify-packets)
endif()
if(TARGET fake_cuda)
  twofold_add_cuda_tests(service_tests)
  set_property(TEST cuda_service_tests APPEND PROPERTY ENVIRONMENT FAKE_CUDA_BACKGROUND=_persistent)
  # For a function that nvcc has compiled.
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/functions.ptx)
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -rdc=true ${CMAKE_CURRENT_SOURCE_DIR}/functions.cu -o ${ptx}
    DEPENDS functions.cu
    VERBATIM)
  twofold_embed(service_tests serviceTestFunctionsByNvcc ${ptx})
  target_compile_definitions(service_tests PRIVATE TWOFOLD_HAS_CUDA)
endif()

twofold_add_fuzzer(packets-fuzzer packets_fuzzer.cpp
                   READERS examples/packets/read_frame.cpp examples/packets/read_rules.cpp)
