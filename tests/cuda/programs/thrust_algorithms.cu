// Thrust passes its pointers inside iterators and functors. Its scan, selection and sort wait on
// other blocks.
#include <algorithm>
#include <numeric>

#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/inner_product.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "cuda/programs/check.h"

struct Step {
  __host__ __device__ uint32_t operator()(uint32_t x, uint32_t y) const { return x * 3 + (y >> 1); }
};

struct IsOdd {
  __host__ __device__ bool operator()(uint32_t x) const { return x % 2 == 1; }
};

int main() {
  using namespace check;
  skipWithoutGpu();
  constexpr size_t kCount = 1'000'003;
  thrust::device_vector<uint32_t> x(kCount);
  thrust::device_vector<uint32_t> y(kCount, 7);
  thrust::sequence(x.begin(), x.end());
  std::vector<uint32_t> hostX(kCount);
  std::vector<uint32_t> hostY(kCount, 7);
  std::iota(hostX.begin(), hostX.end(), 0);

  for (int round = 0; round < 12; ++round) {
    thrust::transform(x.begin(), x.end(), y.begin(), y.begin(), Step());
    std::transform(hostX.begin(), hostX.end(), hostY.begin(), hostY.begin(), Step());
    require(thrust::inner_product(x.begin(), x.end(), y.begin(), 0U) ==
                std::inner_product(hostX.begin(), hostX.end(), hostY.begin(), 0U),
            "inner_product");
    require(thrust::count_if(y.begin(), y.end(), IsOdd()) ==
                std::count_if(hostY.begin(), hostY.end(), IsOdd()),
            "count_if");
    if (round != 5) continue;
    thrust::inclusive_scan(y.begin(), y.end(), y.begin());
    std::partial_sum(hostY.begin(), hostY.end(), hostY.begin());
  }
  require(toHost(y.data().get(), kCount) == hostY, "transform and scan");
  x.erase(thrust::copy_if(y.begin(), y.end(), x.begin(), IsOdd()), x.end());
  thrust::sort(x.begin(), x.end());
  hostX.erase(std::copy_if(hostY.begin(), hostY.end(), hostX.begin(), IsOdd()), hostX.end());
  std::sort(hostX.begin(), hostX.end());
  require(toHost(x.data().get(), x.size()) == hostX, "copy_if and sort");
  printDigest("y", hostY);
}
