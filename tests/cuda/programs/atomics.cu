// With "histogram", integer atomics in shared and global memory. With "sum", float atomics, whose
// rounding differs from run to run and between replicas.
#include <cmath>
#include <string>

#include "cuda/programs/check.h"

using namespace check;

constexpr uint32_t kCount = 1 << 22;
constexpr uint32_t kBins = 256;

__global__ void histogram(const uint32_t* values, uint32_t* bins) {
  __shared__ uint32_t own[kBins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (uint32_t at = blockIdx.x * kBins + threadIdx.x; at < kCount; at += gridDim.x * kBins) {
    atomicAdd(&own[values[at] % kBins], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void sum(const float* values, float* total) {
  float own = 0;
  for (uint32_t at = blockIdx.x * blockDim.x + threadIdx.x; at < kCount;
       at += gridDim.x * blockDim.x) {
    own += values[at];
  }
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_down_sync(~0U, own, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, own);
}

__global__ void halve(float* total) { *total /= 2; }

void checkHistogram() {
  std::vector<uint32_t> values(kCount);
  std::vector<uint32_t> expected(kBins);
  uint32_t* bins = toDevice(expected);
  for (uint32_t at = 0; at < kCount; ++at) expected[(values[at] = scrambled(at) / 3) % kBins] += 2;
  const uint32_t* onDevice = toDevice(values);
  for (int round = 0; round < 2; ++round) histogram<<<512, kBins>>>(onDevice, bins);
  require(toHost(bins, kBins) == expected, "the histogram");
  printDigest("histogram", expected);
}

void checkSum() {
  std::vector<float> values(kCount);
  double exact = 0;
  for (uint32_t at = 0; at < kCount; ++at) exact += values[at] = scrambled(at) * 1e-7F;
  const float* onDevice = toDevice(values);
  float* total = toDevice(std::vector<float>(1));
  double expected = 0;
  for (int round = 0; round < 4; ++round) {
    sum<<<512, 256>>>(onDevice, total);
    halve<<<1, 1>>>(total);
    expected = (expected + exact) / 2;
  }
  require(std::fabs(toHost(total, 1)[0] / expected - 1) < 1e-4, "the sum");
  std::puts("the sum is within tolerance");
}

int main(int argc, char** argv) {
  skipWithoutGpu();
  const std::string which = argc == 2 ? argv[1] : "";
  require(which == "histogram" || which == "sum", "an argument: histogram or sum");
  which == "histogram" ? checkHistogram() : checkSum();
}
