// What the queues of the CUDA device share.
#pragma once

#include "device/cuda/device.h"
#include "device/cuda/heap.h"
#include "offload/gpu.h"
#include "runtime/protector.h"

namespace twofold::offload::detail {

/// A kernel as PTX for one group size, and as the driver has built it.
struct FinalisedKernel {
  std::string symbol;
  std::shared_ptr<const ProgramSource> source;
  /// See compiler/frontend/bitcode/finalise.h.
  KernelManifest pointers;
  std::shared_ptr<DeviceKernel> code;
  size_t mostLaunchBytes = 0;
};

class CudaGpu : public Gpu {
 public:
  explicit CudaGpu(std::shared_ptr<cuda::CudaDevice> opened) : device(std::move(opened)) {}

  const DeviceInfo& info() const override { return device->info(); }
  std::shared_ptr<Place> allocateFine(size_t bytes) override;
  std::shared_ptr<Place> allocateCoarse(size_t bytes) override;
  std::shared_ptr<QueueState> createQueue(const Options& options) override;

  // Hold the lock for these.
  /// Whether kernels can use an address that has no place.
  bool reaches(uint64_t address) const;
  const FinalisedKernel& finalised(const Launch& launch, const Extent& groupSize, Run& run);
  /// Between a block's pages on the host and on the device. Blocks.
  void transfer(twofold::Queue& queue, const Place& block, bool toDevice);
  cuda::Heap& heap() { return heap_ ? *heap_ : heap_.emplace(device->api()); }

  const std::shared_ptr<cuda::CudaDevice> device;
  /// For all streams together, since one may settle another.
  StateLock mutex;
  /// Of the queues that have a scheme.
  std::vector<std::weak_ptr<Stream>> protectedStreams;

 private:
  using KernelKey = std::tuple<uint64_t, Extent, uint32_t, std::string, std::string, bool>;

  std::optional<cuda::Heap> heap_;
  std::shared_ptr<Memory> staging_;
  std::map<KernelKey, FinalisedKernel> kernels_;
};

}  // namespace twofold::offload::detail
