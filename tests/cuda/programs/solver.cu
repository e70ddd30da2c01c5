// Red-black Gauss-Seidel in place, 1,000 launches. With --pool its arrays are carved from one
// allocation of 4 GiB, as a framework's are.
#include <chrono>
#include <string>

#include "cuda/programs/check.h"

constexpr int kSide = 512;
constexpr int kLaunches = 1000;

__host__ __device__ void relaxAt(float* field, const float* source, int x, int y) {
  const int at = y * kSide + x;
  field[at] =
      (field[at - 1] + field[at + 1] + field[at - kSide] + field[at + kSide] + source[at]) / 4;
}

__global__ void relax(float* field, const float* source, int colour) {
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + (y + colour) % 2;
  if (x > 0 && x < kSide - 1 && y > 0 && y < kSide - 1) relaxAt(field, source, x, y);
}

int main(int argc, char** argv) {
  using namespace check;
  using Clock = std::chrono::steady_clock;
  skipWithoutGpu();
  constexpr size_t kCount = kSide * kSide;
  constexpr size_t kBytes = kCount * sizeof(float);
  std::vector<float> expected(kCount, 1.0F);
  std::vector<float> source(kCount);
  for (size_t at = 0; at < kCount; ++at) source[at] = scrambled(at) * 1e-9F;

  float* field = nullptr;
  float* deviceSource = nullptr;
  if (argc > 1) {
    require(argv[1] == std::string("--pool"), "no argument but --pool");
    constexpr size_t kPoolBytes = size_t{4} << 30;
    float* pool = nullptr;
    ok(cudaMalloc(&pool, kPoolBytes));
    field = pool + kPoolBytes / sizeof(float) / 2;
    deviceSource = pool + kCount;
  } else {
    ok(cudaMalloc(&field, kBytes));
    ok(cudaMalloc(&deviceSource, kBytes));
  }
  ok(cudaMemcpy(field, expected.data(), kBytes, cudaMemcpyHostToDevice));
  ok(cudaMemcpy(deviceSource, source.data(), kBytes, cudaMemcpyHostToDevice));

  const auto millisecondsFor = [&](int first, int last) {
    const Clock::time_point start = Clock::now();
    for (int launch = first; launch < last; ++launch) {
      relax<<<dim3(kSide / 64, kSide / 8), dim3(32, 8)>>>(field, deviceSource, launch % 2);
    }
    ok(cudaDeviceSynchronize());
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  const double first = millisecondsFor(0, 1);
  const double rest = millisecondsFor(1, kLaunches);
  std::fprintf(stderr, "the first launch took %.2f ms, and the other %d took %.2f ms\n", first,
               kLaunches - 1, rest);

  for (int launch = 0; launch < kLaunches; ++launch) {
    for (int y = 1; y < kSide - 1; ++y) {
      for (int x = 2 - (y + launch) % 2; x < kSide - 1; x += 2)
        relaxAt(expected.data(), source.data(), x, y);
    }
  }
  require(toHost(field, kCount) == expected, "the field");
  printDigest("field", expected);
}
