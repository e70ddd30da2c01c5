// A module of its own, since a variable concerns all kernels in one.
#include <cstdint>

__device__ uint32_t count = 5;

extern "C" __global__ void addCount(uint32_t* data, uint32_t step) {
  if (blockIdx.x != 0 || threadIdx.x != 0) return;
  if (step != 0) atomicAdd(&count, step);
  data[0] += 1;
}
