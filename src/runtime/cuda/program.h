// Twofold's own kernels on CUDA. They are loaded as libraries, which belong to no context, so that
// they can also run on partitions.
#pragma once

#include "runtime/cuda/device.h"

namespace twofold::cuda {

/// PTX to a cubin. The error holds the assembler's log.
std::string assemble(const CudaDevice& device, const std::string& ptx);

class CudaKernel : public DeviceKernel {
 public:
  CudaKernel(std::shared_ptr<CudaDevice> device, Owned<CUlibrary> library, const std::string& name);

  bool takesMemory(size_t /*argument*/) const override { return false; }
  /// In the device's own context.
  CUfunction function() const { return function_; }
  /// `stream` may belong to a partition.
  void launch(const DeviceArguments& arguments, const Grid& grid, CUstream stream);

 private:
  std::shared_ptr<CudaDevice> device_;
  Owned<CUlibrary> library_;
  CUkernel handle_ = nullptr;
  CUfunction function_ = nullptr;
  std::vector<size_t> parameterSizes_;
  size_t allowedSharedBytes_ = 0;
  /// Kept, so that a launch allocates nothing.
  std::vector<CUdeviceptr> addresses_;
  std::vector<void*> parameters_;
};

class CudaProgram : public DeviceProgram {
 public:
  CudaProgram(std::shared_ptr<CudaDevice> device, std::string cubin);

  std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
    return std::make_shared<CudaKernel>(device_, library_, name);
  }
  std::string binary() override { return cubin_; }

 private:
  std::shared_ptr<CudaDevice> device_;
  std::string cubin_;
  Owned<CUlibrary> library_;
};

}  // namespace twofold::cuda
