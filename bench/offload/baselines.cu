// The algorithms of workloads.cpp, as one writes them in CUDA.
#include "shapes.h"

using namespace twofold::bench;

namespace {

__device__ int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ int lowerOfPair(int pair, int stride) { return 2 * pair - (pair & (stride - 1)); }

__device__ void order(unsigned& first, unsigned& second, bool ascending) {
  const unsigned low = min(first, second);
  const unsigned high = max(first, second);
  first = ascending ? low : high;
  second = ascending ? high : low;
}

__device__ float normalBelow(float x) { return 0.5f * erfcf(x * -0.70710678f); }

}  // namespace

extern "C" {

__global__ void streamCopy(const double* __restrict__ a, double* __restrict__ c, int count) {
  if (const int i = item(); i < count) c[i] = a[i];
}

__global__ void streamScale(const double* __restrict__ c, double* __restrict__ b, int count) {
  if (const int i = item(); i < count) b[i] = kStreamScalar * c[i];
}

__global__ void streamAdd(const double* __restrict__ a, const double* __restrict__ b,
                          double* __restrict__ c, int count) {
  if (const int i = item(); i < count) c[i] = a[i] + b[i];
}

__global__ void streamTriad(const double* __restrict__ b, const double* __restrict__ c,
                            double* __restrict__ a, int count) {
  if (const int i = item(); i < count) a[i] = b[i] + kStreamScalar * c[i];
}

__global__ void __launch_bounds__(kSortTile / 2)
    sortTiles(unsigned* keys, int firstSize, int lastSize) {
  __shared__ unsigned tile[kSortTile];
  const int start = blockIdx.x * kSortTile;
  const int local = threadIdx.x;
  tile[local] = keys[start + local];
  tile[local + kSortTile / 2] = keys[start + local + kSortTile / 2];
  for (int size = firstSize; size <= lastSize; size *= 2) {
    for (int stride = min(size, kSortTile) / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const int lower = lowerOfPair(local, stride);
      order(tile[lower], tile[lower + stride], ((start + lower) & size) == 0);
    }
  }
  __syncthreads();
  keys[start + local] = tile[local];
  keys[start + local + kSortTile / 2] = tile[local + kSortTile / 2];
}

__global__ void sortStep(unsigned* keys, int size, int stride) {
  const int lower = lowerOfPair(item(), stride);
  order(keys[lower], keys[lower + stride], (lower & size) == 0);
}

__global__ void blackScholes(const float* __restrict__ spots, const float* __restrict__ strikes,
                             const float* __restrict__ years, float* __restrict__ calls,
                             float* __restrict__ puts, int count) {
  const int i = item();
  if (i >= count) return;
  const float spot = spots[i];
  const float strike = strikes[i];
  const float time = years[i];
  const float spread = kVolatility * sqrtf(time);
  const float d =
      (logf(spot / strike) + (kRate + 0.5f * kVolatility * kVolatility) * time) / spread;
  const float discounted = strike * expf(-kRate * time);
  const float call = spot * normalBelow(d) - discounted * normalBelow(d - spread);
  calls[i] = call;
  puts[i] = call - spot + discounted;
}

__global__ void dct(const float* __restrict__ in, const float* __restrict__ basis,
                    float* __restrict__ out, int width) {
  __shared__ float cosines[kDctSize][kDctSize + 1];
  __shared__ float pixels[kDctSize][kDctWidth];
  __shared__ float columns[kDctSize][kDctWidth];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int at = (blockIdx.y * kDctSize + y) * width + blockIdx.x * kDctWidth + x;
  if (x < kDctSize) cosines[y][x] = basis[y * kDctSize + x];
  pixels[y][x] = in[at];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < kDctSize; ++k) sum += cosines[y][k] * pixels[k][x];
  columns[y][x] = sum;
  __syncthreads();
  sum = 0;
  for (int k = 0; k < kDctSize; ++k)
    sum += cosines[x % kDctSize][k] * columns[y][x / kDctSize * kDctSize + k];
  out[at] = sum;
}

__global__ void treeSearch(const TreeNode* __restrict__ root, const int* __restrict__ keys,
                           int* __restrict__ values, int count) {
  const int i = item();
  if (i >= count) return;
  const int key = keys[i];
  const TreeNode* node = root;
  while (node && node->key != key) node = node->children[key > node->key];
  values[i] = node ? node->value : -1;
}

__global__ void empty() {}
}
