// A half-precision matrix product on tensor cores. Its small whole numbers make it exact.
#include <cuda_fp16.h>
#include <mma.h>

#include "cuda/programs/check.h"

namespace wmma = nvcuda::wmma;

constexpr int kSide = 512;
constexpr int kTile = 16;
constexpr int kWarps = 4;

__global__ void multiply(const half* a, const half* b, float* c) {
  const int row = (blockIdx.y * kWarps + threadIdx.y) * kTile;
  const int column = blockIdx.x * kTile;
  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sum;
  wmma::fill_fragment(sum, 0.0F);
  for (int k = 0; k < kSide; k += kTile) {
    wmma::load_matrix_sync(left, a + row * kSide + k, kSide);
    wmma::load_matrix_sync(right, b + k * kSide + column, kSide);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(c + row * kSide + column, sum, kSide, wmma::mem_row_major);
}

int main() {
  using namespace check;
  skipWithoutGpu();
  constexpr size_t kCount = kSide * kSide;
  std::vector<float> a(kCount);
  std::vector<float> b(kCount);
  for (size_t index = 0; index < kCount; ++index) {
    a[index] = scrambled(index) % 9 - 4.0F;
    b[index] = scrambled(index + kCount) % 7 - 3.0F;
  }
  std::vector<float> expected(kCount);
  float* c = toDevice(expected);
  multiply<<<dim3(kSide / kTile, kSide / kTile / kWarps), dim3(32, kWarps)>>>(
      toDevice(std::vector<half>(a.begin(), a.end())),
      toDevice(std::vector<half>(b.begin(), b.end())), c);

  for (int row = 0; row < kSide; ++row) {
    for (int k = 0; k < kSide; ++k) {
      for (int column = 0; column < kSide; ++column) {
        expected[row * kSide + column] += a[row * kSide + k] * b[k * kSide + column];
      }
    }
  }
  require(toHost(c, kCount) == expected, "the product");
  printDigest("product", expected);
}
