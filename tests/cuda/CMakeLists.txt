option(TWOFOLD_GPU_TESTS "Build the test programs that need an NVIDIA GPU" OFF)
set(TWOFOLD_GPU_ARCHITECTURE sm_90 CACHE STRING "nvcc's -arch for those programs")

set(cuda_files ${PROJECT_BINARY_DIR}/tests/cuda-files)
file(MAKE_DIRECTORY ${cuda_files})

# twofold_nvcc(OUTPUT INPUT [DEPENDS FILE...] OPTIONS OPTION...) makes OUTPUT in that folder.
function(twofold_nvcc output input)
  cmake_parse_arguments(PARSE_ARGV 2 nvcc "" "" "DEPENDS;OPTIONS")
  cmake_path(ABSOLUTE_PATH input)
  add_custom_command(
    OUTPUT ${cuda_files}/${output}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -I${PROJECT_SOURCE_DIR}/tests ${input}
            ${nvcc_OPTIONS} -o ${cuda_files}/${output}
    DEPENDS ${input} ${nvcc_DEPENDS}
    VERBATIM)
endfunction()

# twofold_use_fake_cuda(TEST) makes a test, and what it starts, load the fake driver.
function(twofold_use_fake_cuda name)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/tests/fake-cuda)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT FAKE_CUDA_PTXAS=${CUDAToolkit_BIN_DIR}/ptxas
               FAKE_CUDA_ACCEPTED=${PROJECT_BINARY_DIR}/tests/accepted-ptx)
endfunction()

# twofold_add_gpu_test(NAME PROGRAM FILTER) runs those cases of a test program on a real driver.
function(twofold_add_gpu_test name program filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter})
  twofold_set_test_environment(${name})
  set_tests_properties(${name} PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "this needs a CUDA d")
endfunction()

# twofold_add_cuda_tests(PROGRAM) runs a test program on the fake driver and on a real one.
function(twofold_add_cuda_tests program)
  foreach(name cuda_${program} gpu_${program})
    add_test(NAME ${name} COMMAND ${program})
    twofold_set_test_environment(${name})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT TWOFOLD_DEVICE=CUDA)
  endforeach()
  twofold_use_fake_cuda(cuda_${program})
  set_tests_properties(gpu_${program} PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "there is no device")
endfunction()

add_subdirectory(fake_driver)
add_subdirectory(client)
add_subdirectory(loading)
add_subdirectory(programs)

twofold_nvcc(machine_code.fatbin client/advance.cu OPTIONS -fatbin -gencode arch=compute_90,code=sm_90)
twofold_nvcc(machine_code.cubin client/advance.cu OPTIONS -cubin -arch=sm_90)
twofold_nvcc(architectures.fatbin client/advance.cu OPTIONS -fatbin
             -gencode arch=compute_80,code=compute_80 -gencode arch=compute_90a,code=compute_90a
             -gencode arch=compute_100f,code=compute_100f -gencode arch=compute_80,code=sm_86)
twofold_nvcc(module_state.cubin module_state.cu OPTIONS -cubin -arch=sm_90)
twofold_nvcc(module_state.ptx module_state.cu OPTIONS -ptx -arch=sm_90)
twofold_nvcc(atomics.ptx atomics.cu OPTIONS -ptx -arch=sm_75)
twofold_nvcc(atomics.linkable.cubin atomics.cu OPTIONS -cubin -arch=sm_90 -rdc=true -DCALLS_A_FUNCTION)
twofold_nvcc(atomics.linkable.ptx atomics.cu OPTIONS -ptx -arch=sm_90 -rdc=true -DCALLS_A_FUNCTION)
foreach(architecture 75 80 90 120)
  twofold_nvcc(atomics.${architecture}.cubin ${cuda_files}/atomics.ptx OPTIONS -cubin -arch=sm_${architecture})
endforeach()
twofold_add_test(fatbin_test SOURCES fatbin_test.cpp ${cuda_files}/atomics.80.cubin ${cuda_files}/atomics.90.cubin
                 ${cuda_files}/atomics.75.cubin ${cuda_files}/atomics.120.cubin
                 ${cuda_files}/atomics.linkable.cubin ${cuda_files}/atomics.linkable.ptx
                 ${cuda_files}/module_state.cubin ${cuda_files}/module_state.ptx
                 ${cuda_files}/architectures.fatbin
                 ${cuda_files}/machine_code.cubin ${cuda_files}/machine_code.fatbin
                 LIBRARIES twofold_fatbin)
add_dependencies(fatbin_test cuda_kernels)

twofold_nvcc(accesses.ptx accesses.cu OPTIONS -ptx -arch=sm_80)
twofold_nvcc(accesses.linkable.cubin accesses.cu OPTIONS -cubin -arch=sm_90 -rdc=true)
set(accesses_code ${cuda_files}/accesses.ptx ${cuda_files}/accesses.linkable.cubin)
foreach(architecture 75 80 90 100 120)
  twofold_nvcc(accesses.${architecture}.cubin accesses.cu OPTIONS -cubin -arch=sm_${architecture})
  list(APPEND accesses_code ${cuda_files}/accesses.${architecture}.cubin)
endforeach()
twofold_add_test(accesses_test SOURCES accesses_test.cpp ${accesses_code} LIBRARIES twofold_fatbin)

twofold_add_test(fake_cuda_test SOURCES fake_driver_test.cpp LIBRARIES fake_cuda twofold_support CUDA::toolkit)
twofold_use_fake_cuda(fake_cuda_test)

twofold_add_test(stored_bundle_test SOURCES stored_bundle_test.cpp LIBRARIES Twofold::runtime)
target_compile_definitions(stored_bundle_test PRIVATE BUNDLES="${CMAKE_CURRENT_SOURCE_DIR}/bundles")
twofold_use_fake_cuda(stored_bundle_test)

twofold_add_test(cuda_scenario_test SOURCES scenario_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(cuda_scenario_test cuda_client cuda_client_dlopen)
twofold_use_fake_cuda(cuda_scenario_test)

# A real driver is slow to start, so this leaves out the ways in that only the shim tells apart.
twofold_add_gpu_test(gpu_scenario_test cuda_scenario_test -*Dlsym*)

twofold_add_test(cuda_unchanged_test SOURCES unchanged_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(cuda_unchanged_test cuda_client cuda_client_dlopen)
twofold_use_fake_cuda(cuda_unchanged_test)
twofold_add_gpu_test(gpu_unchanged_test cuda_unchanged_test -*OnTheFakeDriver*)

twofold_add_test(cuda_watch_test SOURCES watch_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(cuda_watch_test cuda_client_dlopen fake_cuda)
twofold_use_fake_cuda(cuda_watch_test)
twofold_add_gpu_test(gpu_watch_test cuda_watch_test -*OnTheFakeDriver*)

twofold_add_test(cuda_flip_campaign_test SOURCES flip_campaign_test.cpp LIBRARIES twofold_protected_run
                 SLOW *AThousand*)
add_dependencies(cuda_flip_campaign_test cuda_client cuda_client_dlopen)
twofold_use_fake_cuda(cuda_flip_campaign_test)
twofold_use_fake_cuda(cuda_flip_campaign_test_slow)
twofold_add_gpu_test(gpu_flip_campaign_test cuda_flip_campaign_test -*AThousand*:*OnTheFakeDriver*)
twofold_add_gpu_test(gpu_flip_campaign_test_slow cuda_flip_campaign_test *AThousand*)
set_tests_properties(gpu_flip_campaign_test_slow PROPERTIES LABELS "gpu;slow" TIMEOUT 3600)

twofold_add_test(cuda_fail_closed_test SOURCES fail_closed_test.cpp LIBRARIES twofold_failure_sweep
                 SLOW *AtEveryCall*)
twofold_add_test(cuda_transparency_test SOURCES transparency_test.cpp LIBRARIES twofold_protected_run)
twofold_add_test(cuda_entry_point_test SOURCES entry_point_test.cpp LIBRARIES twofold_protected_run)
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
target_compile_definitions(cuda_entry_point_test PRIVATE INSTALLED_HEADERS="${cuda_headers}")
add_dependencies(cuda_entry_point_test cuda_client future_plugin)
add_dependencies(cuda_fail_closed_test cuda_client)
add_dependencies(cuda_transparency_test cuda_client cuda_client_dlopen)
twofold_add_gpu_test(gpu_transparency_test cuda_transparency_test WaitingKernel.Is*)
foreach(name cuda_entry_point_test cuda_fail_closed_test cuda_fail_closed_test_slow cuda_transparency_test)
  twofold_use_fake_cuda(${name})
endforeach()

twofold_add_cuda_tests(device_tests)

twofold_add_fuzzer(fatbin-fuzzer fatbin_fuzzer.cpp READERS src/ptx/fatbin.cpp src/ptx/kernel_traits.cpp
                   src/ptx/cubin.cpp src/ptx/module_state.cpp src/ptx/accesses/conditions.cpp
                   src/ptx/accesses/machine_code_accesses.cpp src/ptx/accesses/machine_program.cpp
                   src/ptx/accesses/machine_state.cpp
                   src/ptx/accesses/machine_step.cpp src/ptx/accesses/origins.cpp src/ptx/accesses/ptx_accesses.cpp
                   LIBRARIES twofold_ptx ${TWOFOLD_STATIC_LZ4} ${TWOFOLD_STATIC_ZSTD})
twofold_add_fuzzer(case-fuzzer case_fuzzer.cpp READERS src/runtime/sampling/cuda/test_case.cpp
                   LIBRARIES CUDA::toolkit nlohmann_json::nlohmann_json)
