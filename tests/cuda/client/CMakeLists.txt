twofold_nvcc(kernels.ptx kernels.cu DEPENDS kernel_types.h OPTIONS -ptx -arch=compute_80 -lineinfo)
twofold_nvcc(machine_code.ptx machine_code.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(counting.ptx counting.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(watched.ptx watched.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(with_ptx.ptx with_ptx.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(flag.ptx flag.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(linked_caller.ptx linked_caller.cu OPTIONS -ptx -rdc=true -arch=compute_80)
twofold_nvcc(linked_callee.ptx linked_callee.cu OPTIONS -ptx -rdc=true -arch=compute_80)
configure_file(rare_forms.ptx ${cuda_files}/rare_forms.ptx COPYONLY)
twofold_nvcc(textures.ptx textures.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(waiting.ptx waiting.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(advance.ptx advance.cu OPTIONS -ptx -arch=compute_80)
twofold_nvcc(advance.plain.fatbin ${cuda_files}/advance.ptx OPTIONS -fatbin -arch=compute_80 -no-compress)
twofold_nvcc(advance.lz4.fatbin ${cuda_files}/advance.ptx OPTIONS -fatbin -arch=compute_80 --compress-mode=speed)
twofold_nvcc(advance.zstd.fatbin ${cuda_files}/advance.ptx OPTIONS -fatbin -arch=compute_80)
add_custom_target(cuda_kernels DEPENDS ${cuda_files}/kernels.ptx ${cuda_files}/machine_code.ptx ${cuda_files}/advance.ptx
                  ${cuda_files}/advance.plain.fatbin ${cuda_files}/advance.lz4.fatbin
                  ${cuda_files}/advance.zstd.fatbin ${cuda_files}/counting.ptx ${cuda_files}/watched.ptx ${cuda_files}/flag.ptx
                  ${cuda_files}/with_ptx.ptx
                  ${cuda_files}/linked_caller.ptx ${cuda_files}/linked_callee.ptx ${cuda_files}/textures.ptx
                  ${cuda_files}/waiting.ptx)

add_library(cuda_client_scenarios OBJECT
  blocking_scenarios.cpp client.cpp entry_point_scenarios.cpp failure_scenarios.cpp
  graph_scenarios.cpp hidden_state_scenarios.cpp launch_scenarios.cpp machine_code_scenarios.cpp main.cpp
  memory_scenarios.cpp module_scenarios.cpp observer_scenarios.cpp stream_scenarios.cpp stress_scenarios.cpp
  texture_scenarios.cpp waiting_scenarios.cpp watch_scenarios.cpp)
target_include_directories(cuda_client_scenarios PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_client_scenarios PUBLIC CUDA::toolkit Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(cuda_client_scenarios PRIVATE -O0)
add_dependencies(cuda_client_scenarios cuda_kernels)

# Without a run path it loads whichever libcuda.so.1 the environment offers.
add_executable(cuda_client linked_api.cpp)
target_link_libraries(cuda_client PRIVATE cuda_client_scenarios fake_cuda)
add_executable(cuda_client_dlopen loaded_api.cpp)
target_link_libraries(cuda_client_dlopen PRIVATE cuda_client_scenarios)
set_target_properties(cuda_client cuda_client_dlopen PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests SKIP_BUILD_RPATH ON)
# Under this name Twofold takes its kernels for a framework's.
add_custom_command(TARGET cuda_client_dlopen POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_hardlink $<TARGET_FILE:cuda_client_dlopen>
                           ${PROJECT_BINARY_DIR}/tests/xla_cuda_plugin_client)

add_library(future_plugin MODULE future_plugin.cpp)
target_include_directories(future_plugin PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(future_plugin PRIVATE fake_cuda CUDA::toolkit)
target_link_options(future_plugin PRIVATE LINKER:-z,lazy)
set_target_properties(future_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${cuda_files} SKIP_BUILD_RPATH ON)
