add_library(failing_calls OBJECT failing_calls.cpp)
target_include_directories(failing_calls PUBLIC ${PROJECT_SOURCE_DIR}/tests)

find_package(OpenCL REQUIRED)
add_library(failing-opencl-layer MODULE opencl_layer.cpp)
target_include_directories(failing-opencl-layer PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(failing-opencl-layer PRIVATE failing_calls)
target_link_options(failing-opencl-layer PRIVATE LINKER:-Bsymbolic)
set_target_properties(failing-opencl-layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(twofold_failure_sweep STATIC sweep.cpp)
target_link_libraries(twofold_failure_sweep PUBLIC twofold_protected_run)
target_compile_options(twofold_failure_sweep PRIVATE -O0)
add_dependencies(twofold_failure_sweep failing-opencl-layer)
