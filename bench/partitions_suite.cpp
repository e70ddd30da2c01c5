#include <random>

#include <cublas_v2.h>
#include <dlfcn.h>
#include <twofold/partitions.h>

#include "bench/suites.h"
#include "device/cuda/device.h"
#include "device/devices.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

// Loaded at run time, so that `twofold` starts without it.
class Cublas {
 public:
  Cublas() : library_(dlopen(formatted("libcublas.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW)) {
    if (!library_) throw UsageError(formatted("the suite needs cuBLAS: {}", dlerror()));
    for (cublasHandle_t& handle : handles_)
      check(find<decltype(cublasCreate_v2)>("cublasCreate_v2")(&handle));
  }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() {
    for (cublasHandle_t handle : handles_)
      find<decltype(cublasDestroy_v2)>("cublasDestroy_v2")(handle);
  }

  void multiply(const Replica& replica, cudaDataType type, int side) const {
    using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                const void*, const void*, cudaDataType, int, const void*,
                                cudaDataType, int, const void*, void*, cudaDataType, int,
                                cublasComputeType_t, cublasGemmAlgo_t);
    const float one = 1;
    const float zero = 0;
    cublasHandle_t handle = handles_.at(replica.index);
    check(find<decltype(cublasSetStream_v2)>("cublasSetStream_v2")(
        handle, static_cast<cudaStream_t>(replica.queue)));
    check(find<Gemm>("cublasGemmEx")(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                                     replica.buffers[0], type, side, replica.buffers[1], type, side,
                                     &zero, replica.buffers[2], type, side, CUBLAS_COMPUTE_32F,
                                     CUBLAS_GEMM_DEFAULT));
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }
  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw DriverError(formatted("cuBLAS gave status {}", static_cast<int>(status)));
  }

  void* library_;
  std::array<cublasHandle_t, 2> handles_{};
};

struct Product {
  const char* name;
  cudaDataType type;
  size_t elementBytes;
  /// Turn a random word into numbers between 1/2 and 1 of either sign.
  uint32_t keptBits;
  uint32_t exponents;
};

constexpr std::array kProducts{Product{"GEMM-fp32", CUDA_R_32F, 4, 0x807fffff, 0x3f000000},
                               Product{"GEMM-fp16", CUDA_R_16F, 2, 0x83ff83ff, 0x38003800}};

std::vector<Result> timeProduct(Device& device, const Product& product, bool quick) {
  const int side = quick ? 256 : 8192;
  const size_t bytes = product.elementBytes * side * side;
  std::mt19937 random(side);
  std::vector<uint32_t> words(bytes / sizeof(uint32_t));
  std::vector<std::shared_ptr<Memory>> matrices;
  std::vector<Operand> operands;
  std::vector<void*> buffers;
  for (const bool output : {false, false, true}) {
    for (uint32_t& word : words)
      word = (static_cast<uint32_t>(random()) & product.keptBits) | product.exponents;
    buffers.push_back(
        matrices.emplace_back(device.allocate(bytes, std::as_bytes(std::span(words))))->handle());
    operands.push_back({buffers.back(), bytes, output});
  }
  Partitions partitions = Partitions::onCuda();
  const Cublas cublas;
  const std::unique_ptr<Queue> queue = device.adoptQueue(nullptr);
  const auto multiply = [&](const Replica& replica) {
    cublas.multiply(replica, product.type, side);
  };
  const auto plain = [&] {
    multiply({0, nullptr, buffers});
    queue->finish();
  };
  return timeSideBySide(
      product.name,
      {{"original", [&] { return millisecondsOf(plain); }},
       {"partitioned",
        [&] { return millisecondsOf([&] { partitions.run(operands, multiply); }); }}},
      quick ? 1 : 15);
}

}  // namespace

std::vector<Result> partitionsSuite(const Arguments& arguments, const DeviceInfo& /*device*/) {
  const std::shared_ptr<Device> device = openDevice(arguments.device);
  const cuda::CurrentContext current = static_cast<cuda::CudaDevice&>(*device).enter();
  std::vector<Result> results;
  for (const Product& product : kProducts) {
    if (!arguments.onlyCase.empty() && arguments.onlyCase != product.name) continue;
    const std::vector<Result> timed = timeProduct(*device, product, arguments.quick);
    results.insert(results.end(), timed.begin(), timed.end());
  }
  return results;
}

}  // namespace twofold::bench
