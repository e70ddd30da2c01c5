add_executable(protected-saxpy protected_saxpy.cpp)
target_link_libraries(protected-saxpy PRIVATE Twofold::runtime)

# Knows nothing of Twofold.
find_package(OpenCL REQUIRED)
add_executable(edge-pipeline edge_pipeline.cpp)
target_link_libraries(edge-pipeline PRIVATE OpenCL::OpenCL)
target_compile_definitions(edge-pipeline PRIVATE CL_TARGET_OPENCL_VERSION=120)

find_library(TWOFOLD_CLBLAST clblast)
find_path(TWOFOLD_CLBLAST_HEADERS clblast_c.h)
if(TWOFOLD_CLBLAST AND TWOFOLD_CLBLAST_HEADERS)
  add_executable(partitioned-clblast partitioned_clblast.c)
  target_link_libraries(partitioned-clblast PRIVATE Twofold::runtime OpenCL::OpenCL ${TWOFOLD_CLBLAST})
  target_compile_definitions(partitioned-clblast PRIVATE CL_TARGET_OPENCL_VERSION=120 _POSIX_C_SOURCE=200809L)
endif()

if(TARGET CUDA::cublas)
  add_executable(partitioned-cublas partitioned_cublas.cpp)
  target_link_libraries(partitioned-cublas PRIVATE Twofold::runtime CUDA::cublas CUDA::cudart)
endif()

add_subdirectory(kmeans)
if(TWOFOLD_WITH_REALTIME)
  add_subdirectory(cameras)
  add_subdirectory(packets)
  add_subdirectory(flow)
endif()
add_subdirectory(offload)
add_subdirectory(perception)
add_subdirectory(governor)
add_subdirectory(rays)

# The test 'install' builds it against an installation. Here it only gets its flags for the linter.
if(TWOFOLD_WITH_VISION AND TWOFOLD_CAN_OFFLOAD)
  add_subdirectory(outside EXCLUDE_FROM_ALL)
endif()
