# Headers here are included as "bench/...".
include_directories(${PROJECT_SOURCE_DIR})

add_executable(twofold-bench bench.cpp cases.cpp counted_launch_suite.cpp diverse_suite.cpp fault_suites.cpp
               guards_suite.cpp launch_suite.cpp main.cpp results.cpp rmt_cases.cpp rmt_suites.cpp
               setups_suite.cpp timing.cpp)
target_link_libraries(twofold-bench PRIVATE twofold_flags twofold_kmeans twofold_launcher twofold_report)
twofold_embed(twofold-bench benchmarkKernels kernels.cl)
twofold_embed(twofold-bench multithreadingKernels rmt_kernels.cl)

# A plain OpenCL program, which the launch suite times with and without interception.
add_executable(twofold-launch-probe launch_probe.cpp)
target_link_libraries(twofold-launch-probe PRIVATE twofold_core)
target_link_options(twofold-launch-probe PRIVATE LINKER:--export-dynamic-symbol=twofoldRunHost)
add_dependencies(twofold-bench twofold-launch-probe)

if(CUDAToolkit_FOUND)
  add_executable(twofold-counted-probe counted_launch_probe.cpp ../src/intercept/real_symbols.cpp)
  target_include_directories(twofold-counted-probe SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(twofold-counted-probe PRIVATE twofold_support)
  add_dependencies(twofold-bench twofold-counted-probe)
endif()

if(TARGET CUDA::cublas)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx)
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${ptx}
    DEPENDS kernels.cu kernels.cl rmt_kernels.cl
    VERBATIM)
  twofold_embed(twofold-bench benchmarkPtx ${ptx})
  target_sources(twofold-bench PRIVATE partitions_suite.cpp)
  target_compile_definitions(twofold-bench PRIVATE TWOFOLD_HAS_CUDA)
endif()

# twofold_add_suite(NAME SOURCE...) gives the suite in a folder a target of its own.
function(twofold_add_suite name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE twofold_core)
  target_link_libraries(twofold-bench PRIVATE ${name})
endfunction()

add_subdirectory(schedule)
add_subdirectory(service)
add_subdirectory(tiling)
add_subdirectory(embedded)
add_subdirectory(offload)
add_subdirectory(image)
add_subdirectory(rays)
add_subdirectory(frameworks)
