// A kernel for each kind of atomic that ptx/module_state.h tells apart. It never runs.
#include <cuda_fp16.h>

#define KERNEL(name, Type, statement)                                      \
  extern "C" __global__ void name(Type* sums, const Type* in, Type* out) { \
    const unsigned index = threadIdx.x;                                    \
    statement;                                                             \
  }

KERNEL(floats, float, atomicAdd(sums + index, in[index]))
KERNEL(floatsWithResult, float, out[index] = atomicAdd(sums + index, in[index]))
KERNEL(doubles, double, atomicAdd(sums + index, in[index]))
KERNEL(halves, __half2, atomicAdd(sums + index, in[index]))
KERNEL(sharedFloats, float, __shared__ float near[2]; atomicAdd(near + index % 2, in[index]);
       out[index] = near[0])
KERNEL(swaps, int, out[index] = atomicCAS(sums + index, in[index], 3))

KERNEL(integers, int, out[index] = atomicAdd(sums + index, in[index]))
KERNEL(longMaxima, long long, atomicMax(sums + index, in[index]))
KERNEL(plainFloats, float, out[index] = sums[index] + in[index])
