# The host links no driver, so that it can probe for one. It finds its plug-in by its run path.
add_library(cuda_plugin MODULE plugin.cpp)
target_link_libraries(cuda_plugin PRIVATE fake_cuda CUDA::toolkit)
set_target_properties(cuda_plugin PROPERTIES SKIP_BUILD_RPATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
add_executable(plugin_host host.cpp)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(plugin_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                      BUILD_RPATH $ORIGIN/plugins ENABLE_EXPORTS ON)

twofold_add_test(cuda_loading_test SOURCES loading_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(cuda_loading_test cuda_plugin plugin_host)
twofold_use_fake_cuda(cuda_loading_test)
