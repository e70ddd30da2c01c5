// Keeps a kernel that cannot be changed to chosen units, by occupying all others for a while.
#pragma once

#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class Fence {
 public:
  /// Throws DriverError.
  explicit Fence(const Workspace& work);

  /// Calls `launch` with a stream, and waits for what it has enqueued. Says whether that is sure to
  /// have run on the open units alone: a fence gives way in the end. Throws DriverError.
  bool runOn(std::span<const uint32_t> open, const std::function<void(CUstream)>& launch);

 private:
  const Workspace* work_;
  std::shared_ptr<CudaKernel> kernel_;
  std::shared_ptr<Memory> signals_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace twofold::cuda
