// Keeps a kernel that cannot be changed to chosen units, by occupying all others for a while.
#pragma once

#include "device/cuda/program.h"

namespace twofold::cuda {

class Fence {
 public:
  /// `kernel` is that of fence.cl, and `fenced` takes the launches. Throws DriverError.
  Fence(CudaDevice& device, std::shared_ptr<CudaKernel> kernel, Queue& fenced);

  /// Calls `launch` with a stream, and waits for what it has enqueued. Says whether that is sure to
  /// have run on the open units alone: a fence gives way in the end. Throws DriverError.
  bool runOn(std::span<const uint32_t> open, const std::function<void(CUstream)>& launch);
  /// Fills all shared memory with words that follow from `junk`, now and before the next launch.
  /// Any kernel in between might use that memory as its cache. Throws DriverError.
  void leaveJunk(uint32_t junk);

 private:
  CudaDevice* device_;
  Queue* fenced_;
  std::shared_ptr<CudaKernel> kernel_;
  std::shared_ptr<Memory> signals_;
  std::unique_ptr<Queue> queue_;
  std::optional<uint32_t> junk_;
};

}  // namespace twofold::cuda
