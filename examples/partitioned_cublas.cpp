// A cuBLAS matrix product on two halves of a GPU: once clean, and once with one replica's result
// disturbed.
#include <iostream>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <twofold/partitions.h>

namespace {

constexpr int kSide = 1024;
constexpr size_t kCells = size_t{kSide} * kSide;
constexpr size_t kBytes = kCells * sizeof(float);
constexpr int kSkipped = 77;

void check(int status) {
  if (status != 0) throw std::runtime_error("CUDA gave status " + std::to_string(status));
}

}  // namespace

int main() try {
  if (cudaSetDevice(0) != cudaSuccess) {
    std::cout << "there is no CUDA device\n";
    return kSkipped;
  }
  std::vector<float> values(kCells, 0.5F);
  std::vector<twofold::Operand> operands{
      {nullptr, kBytes}, {nullptr, kBytes}, {nullptr, kBytes, true}};
  for (twofold::Operand& operand : operands) {
    check(cudaMalloc(&operand.memory, kBytes));
    check(cudaMemcpy(operand.memory, values.data(), kBytes, cudaMemcpyHostToDevice));
  }
  // A handle has a workspace, so each replica needs its own.
  std::array<cublasHandle_t, 2> handles{};
  for (cublasHandle_t& handle : handles) check(cublasCreate(&handle));

  std::array alphas{1.0F, 1.0F};
  const auto multiply = [&](const twofold::Replica& replica) {
    const auto matrix = [&](size_t index) { return static_cast<float*>(replica.buffers[index]); };
    const float beta = 0;
    cublasHandle_t handle = handles.at(replica.index);
    check(cublasSetStream(handle, static_cast<cudaStream_t>(replica.queue)));
    check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide,
                      &alphas.at(replica.index), matrix(0), kSide, matrix(1), kSide, &beta,
                      matrix(2), kSide));
  };

  twofold::Partitions partitions = twofold::Partitions::onCuda();
  partitions.run(operands, multiply);
  check(cudaMemcpy(values.data(), operands[2].memory, kBytes, cudaMemcpyDeviceToHost));
  if (values != std::vector(kCells, 0.25F * kSide))
    throw std::runtime_error("the clean product is wrong");
  std::cout << "checked and right, on " << partitions.units()[0].size() << " + "
            << partitions.units()[1].size() << " SMs\n";

  alphas[1] = 1.0001F;
  try {
    partitions.run(operands, multiply);
  } catch (const twofold::FaultDetected& fault) {
    std::cout << fault.what() << "\n";
    return 0;
  }
  throw std::runtime_error("the disturbed product passed");
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
