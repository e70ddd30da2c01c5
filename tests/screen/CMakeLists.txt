add_library(fake_nvml SHARED fake_nvml.cpp)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake-nvml)

twofold_add_test(screen_test SOURCES records_test.cpp screen_test.cpp
                 LIBRARIES twofold_screen twofold_protected_run)
add_dependencies(screen_test fake_nvml)
target_compile_definitions(screen_test PRIVATE FAKE_NVML="$<TARGET_SONAME_FILE:fake_nvml>")

if(TARGET fake_cuda)
  add_dependencies(screen_test fake_cuda)
  target_compile_definitions(screen_test PRIVATE FAKE_CUDA_DIRECTORY="$<TARGET_FILE_DIR:fake_cuda>"
                             PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")

  add_test(NAME gpu_screen COMMAND twofold screen --device CUDA --seconds 1)
  twofold_set_test_environment(gpu_screen)
  set_tests_properties(gpu_screen PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "there is no device")
endif()
