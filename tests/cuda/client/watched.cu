// Kernels for `twofold watch`.
#include <cstdint>

__constant__ uint32_t factor;
__constant__ uint32_t* target;
__constant__ __align__(16) uint32_t terms[4] = {1, 2, 3, 4};

namespace {

__device__ unsigned globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ uint64_t nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

}  // namespace

// It stands for a unit that errs in one result of so many.
extern "C" __global__ void errRarely(uint32_t* out, const uint32_t* in, uint32_t step,
                                     uint32_t badUnit, uint32_t results) {
  uint32_t unit = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
  const uint32_t value = (in[globalIndex()] + step) * 2654435761U;
  out[globalIndex()] = value ^ (unit == badUnit && (value >> 8) % results == 0 ? 1 : 0);
}

struct Arrays {
  uint32_t* each[19];
};

// It stands for a unit that errs in one array of many.
extern "C" __global__ void errInOneOfMany(Arrays arrays, uint32_t badUnit, uint32_t badArray) {
  uint32_t unit = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
#pragma unroll
  for (uint32_t array = 0; array < 19; ++array)
    arrays.each[array][globalIndex()] += unit == badUnit && array == badArray ? 2 : 1;
}

extern "C" __global__ void errBefore(uint32_t* out, const uint32_t* in, uint64_t deadline) {
  // A launch that takes this long is always drawn at the full budget.
  if (globalIndex() == 0) __nanosleep(50000);
  const bool errs = globalIndex() == 77 && nanoseconds() < deadline;
  out[globalIndex()] = (in[globalIndex()] * 7) ^ (errs ? 4 : 0);
}

extern "C" __global__ void fillShared(uint32_t* out, uint32_t value) {
  volatile __shared__ uint32_t words[4096];
  for (unsigned word = threadIdx.x; word < 4096; word += blockDim.x) words[word] = value + word;
  out[globalIndex()] = words[threadIdx.x];
}

extern "C" __global__ void passOnLeftovers(uint32_t* out) {
  volatile __shared__ uint32_t words[4096];
  out[globalIndex()] = words[2048 + threadIdx.x];
}

extern "C" __global__ void tellTime(uint64_t* out) {
  if (globalIndex() == 0) *out = nanoseconds();
}

// Twofold knows the kernels of torch.compile by their names. It takes 20 ms.
extern "C" __global__ void triton_slow(uint32_t* out, uint32_t value) {
  const uint64_t start = nanoseconds();
  for (int nap = 0; nap < 100000 && nanoseconds() - start < 20'000'000; ++nap) __nanosleep(100000);
  out[globalIndex()] = value;
}

extern "C" __global__ void addFactor(uint32_t* data) { data[globalIndex()] += factor; }

extern "C" __global__ void addLowerHalf(uint32_t* data, uint64_t word) {
  data[globalIndex()] += static_cast<uint32_t>(word);
}

extern "C" __global__ void advanceTarget(uint32_t* launches) {
  if (globalIndex() == 0) ++*launches;
  if (target != nullptr) target[globalIndex()] = target[globalIndex()] * 3 + globalIndex();
}

extern "C" __global__ void advanceAtDistance(uint32_t* base, int64_t distance) {
  uint32_t* data = base + distance;
  data[globalIndex()] = data[globalIndex()] * 3 + globalIndex();
}

// Twofold knows XLA's kernels by their names.
extern "C" __global__ void loop_add_fusion(uint32_t* data, const uint32_t* one,
                                           const uint32_t* other) {
  data[globalIndex()] += one[globalIndex()] + other[globalIndex() % 4];
}
