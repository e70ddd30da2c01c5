// A kernel for each kind of access that ptx/kernel_traits.h tells apart. It never runs.
#include <cuda/atomic>
#include <cuda_fp16.h>

#define KERNEL(name, Type, statement)                                      \
  extern "C" __global__ void name(Type* sums, const Type* in, Type* out) { \
    const unsigned index = threadIdx.x;                                    \
    statement;                                                             \
  }

#ifdef CALLS_A_FUNCTION
__device__ __noinline__ int ticket(int* counter) { return atomicAdd(counter, 1); }
KERNEL(calls, int, out[index] = ticket(sums))
#endif

KERNEL(floats, float, atomicAdd(sums + index, in[index]))
KERNEL(floatsWithResult, float, out[index] = atomicAdd(sums + index, in[index]))
KERNEL(doubles, double, atomicAdd(sums + index, in[index]))
KERNEL(halves, __half2, atomicAdd(sums + index, in[index]))
KERNEL(sharedFloats, float, __shared__ float near[2]; atomicAdd(near + index % 2, in[index]);
       out[index] = near[0])
KERNEL(swaps, int, out[index] = atomicCAS(sums + index, in[index], 3))
KERNEL(exchanges, int, atomicExch(sums + in[index], index))
KERNEL(tickets, int, out[index] = atomicAdd(sums + index, in[index]))
KERNEL(sharedTickets, int, __shared__ int near[2];
       out[index] = atomicAdd(near + index % 2, in[index]))

KERNEL(integers, int, atomicAdd(sums + index, in[index]))
KERNEL(sharedIntegers, int, __shared__ int near[2]; atomicAdd(near + index % 2, in[index]);
       __syncthreads(); out[index] = near[0])
KERNEL(longMaxima, long long, atomicMax(sums + index, in[index]))
KERNEL(plainFloats, float, out[index] = sums[index] + in[index])
KERNEL(streams, float, out[index] = __ldcs(sums + index) + __ldg(in + index))
KERNEL(blockFence, int, out[index] = in[index]; __threadfence_block(); sums[index] = 1)

KERNEL(pollsVolatile, int, while (*static_cast<volatile int*>(sums) == 0); out[index] = 1)
KERNEL(pollsUncached, int, while (__ldcg(sums) == 0) __syncthreads(); out[index] = 1)
KERNEL(pollsAtomically, int, while (atomicAdd(sums, 0) == 0); out[index] = 1)
KERNEL(pollsBehindFence, int, while (*sums == 0) __threadfence(); out[index] = 1)
KERNEL(pollsAcquiring, int,
       while (cuda::atomic_ref<int>(*sums).load(cuda::memory_order_relaxed) == 0);
       out[index] = 1)
KERNEL(pollsAnywhere, int, __shared__ int near;
       while (*static_cast<volatile int*>(*in ? sums : &near) == 0); out[index] = 1)
