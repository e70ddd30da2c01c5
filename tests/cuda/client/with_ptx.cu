// Kernels of one module, which only their PTX tells apart for `twofold watch`.
#include <cstdint>
#include <cstdio>

#define KERNEL extern "C" __global__ void

__device__ uint32_t calls;

KERNEL gathers(uint32_t* out, const uint32_t* places) {
  out[threadIdx.x + blockIdx.x * blockDim.x] = sinf(places[places[2]]);
}

KERNEL gathersWide(uint32_t* out, const uint64_t* places) { out[places[1]] = 1; }

KERNEL stepsBack(uint32_t* out, const uint64_t* /*places*/, int64_t step) {
  out[threadIdx.x + blockIdx.x * blockDim.x] += step;
}

KERNEL counts(uint32_t* /*out*/, const uint64_t* places) { atomicAdd(&calls, places[1]); }

KERNEL prints(uint32_t* /*out*/, const uint64_t* places) {
  if (places[1] != 0) printf("never\n");
}

KERNEL leads(uint32_t* out, const uint64_t* /*places*/) {
  uint32_t unit = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
  out[threadIdx.x + blockIdx.x * blockDim.x] = unit == 0;
}

// Its pointer lies far before its array, as in languages whose indices begin anywhere.
KERNEL followsBiased(uint32_t* /*out*/, uint32_t* const* places) {
  if (threadIdx.x + blockIdx.x == 0) places[0][uint64_t{1} << 34] += 1;
}

KERNEL followsShifted(uint32_t* /*out*/, const uint64_t* places) {
  if (threadIdx.x + blockIdx.x == 0) *reinterpret_cast<uint32_t*>(places[0] << 8) += 1;
}
