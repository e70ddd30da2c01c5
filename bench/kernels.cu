// The benchmark kernels as CUDA, from the same text as for OpenCL.
#define TWOFOLD_AXIS(name, dimension) ((dimension) == 0 ? name.x : name.y)
#define get_local_id(dimension) TWOFOLD_AXIS(threadIdx, dimension)
#define get_global_id(dimension) \
  (TWOFOLD_AXIS(blockIdx, dimension) * TWOFOLD_AXIS(blockDim, dimension) + get_local_id(dimension))
#define barrier(fences) __syncthreads()
#define __kernel extern "C" __global__
#define __global
#define __local __shared__

#include "kernels.cl"
#include "rmt_kernels.cl"
