// Twofold's own kernels on CUDA. They are loaded as libraries, which belong to no context, so that
// they can also run on partitions.
#pragma once

#include "device/cuda/device.h"

namespace twofold::cuda {

class CudaKernel : public DeviceKernel {
 public:
  CudaKernel(std::shared_ptr<CudaDevice> device, Owned<CUlibrary> library, const std::string& name);

  bool takesMemory(size_t /*argument*/) const override { return false; }
  std::optional<size_t> groupsPerUnit(size_t groupSize, size_t sharedBytes) override;
  /// In the device's own context.
  CUfunction function() const { return function_; }
  /// `stream` may belong to a partition.
  void launch(const DeviceArguments& arguments, const Grid& grid, CUstream stream);

 private:
  void allowSharedBytes(size_t bytes);

  std::shared_ptr<CudaDevice> device_;
  Owned<CUlibrary> library_;
  CUkernel handle_ = nullptr;
  CUfunction function_ = nullptr;
  std::vector<size_t> parameterSizes_;
  size_t allowedSharedBytes_ = 0;
};

class CudaProgram : public DeviceProgram {
 public:
  /// The error holds the assembler's log.
  CudaProgram(std::shared_ptr<CudaDevice> device, const std::string& ptx);

  std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
    return std::make_shared<CudaKernel>(device_, library_, name);
  }
  /// The driver keeps a cache of its own.
  std::string binary() override { return {}; }

 private:
  std::shared_ptr<CudaDevice> device_;
  Owned<CUlibrary> library_;
};

}  // namespace twofold::cuda
