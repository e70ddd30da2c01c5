add_executable(protected-saxpy protected_saxpy.cpp)
target_link_libraries(protected-saxpy PRIVATE Twofold::runtime)

# Knows nothing of Twofold.
find_package(OpenCL REQUIRED)
add_executable(edge-pipeline edge_pipeline.cpp)
target_link_libraries(edge-pipeline PRIVATE OpenCL::OpenCL)
target_compile_definitions(edge-pipeline PRIVATE CL_TARGET_OPENCL_VERSION=120)
