add_library(failing_calls OBJECT failing_calls.cpp)
target_include_directories(failing_calls PUBLIC ${PROJECT_SOURCE_DIR}/tests)

twofold_add_opencl_layer(failing-opencl-layer failing_layer.cpp)
target_link_libraries(failing-opencl-layer PRIVATE failing_calls)

add_library(twofold_failure_sweep STATIC sweep.cpp)
target_link_libraries(twofold_failure_sweep PUBLIC twofold_protected_run)
target_compile_options(twofold_failure_sweep PRIVATE -O0)
add_dependencies(twofold_failure_sweep failing-opencl-layer)
