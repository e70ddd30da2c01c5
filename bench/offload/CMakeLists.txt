twofold_add_suite(twofold_offload_suite suite.cpp)
if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

# A program of its own, so that `twofold-bench` does not depend on oneTBB.
add_executable(twofold-offload-probe probe.cpp workloads.cpp ../timing.cpp)
twofold_enable_offload(twofold-offload-probe STATIC)

if(CUDAToolkit_FOUND)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/baselines.fatbin)
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -O3 -gencode arch=compute_90,code=sm_90
            -gencode arch=compute_75,code=compute_75 ${CMAKE_CURRENT_SOURCE_DIR}/baselines.cu -o ${fatbin}
    DEPENDS baselines.cu shapes.h
    VERBATIM)
  twofold_embed(twofold-offload-probe offloadBaselines ${fatbin})
  target_compile_definitions(twofold-offload-probe PRIVATE TWOFOLD_HAS_CUDA)
endif()
