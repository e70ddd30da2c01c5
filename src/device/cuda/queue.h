#pragma once

#include "device/cuda/device.h"

namespace twofold::cuda {

/// Differs between threads, also between one that has ended and a later one. Never 0.
uint64_t threadNumber();

class CudaQueue : public Queue {
 public:
  /// CU_STREAM_PER_THREAD means the calling thread's.
  CudaQueue(std::shared_ptr<CudaDevice> device, Owned<CUstream> stream);

  /// A stream whose next command follows all that this queue holds.
  CUstream stream() const;
  /// As the program names it.
  CUstream handle() const { return stream_.get(); }
  const CudaDevice& device() const { return *device_; }

  void launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) override;
  void launchOnPartitions(DeviceKernel& kernel, const std::array<DeviceArguments, 2>& arguments,
                          const Grid& grid) override;
  void forkToPartitions(const std::function<void(size_t, void*)>& enqueue) override;
  void zero(Memory& memory, size_t offset, size_t size) override;
  void copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) override;
  std::function<bool()> watchEnd() override;
  void waitFor(Queue& other) override;
  std::function<void()> record(const std::function<void()>& enqueue) override;
  void read(Memory& memory, size_t offset, std::span<std::byte> bytes) override;
  void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) override;
  void finish() override;

 private:
  /// No handle names another thread's default stream. The caller's own stands in for it, so each
  /// command waits for the context first, and must end before the owner can enqueue its next.
  bool belongsToAnotherThread() const;
  void endCommand();
  /// An event that follows all that `stream`, of this device, holds now.
  CUevent mark(CUstream stream);

  std::shared_ptr<CudaDevice> device_;
  const Api* api_;
  Owned<CUstream> stream_;
  uint64_t thread_ = threadNumber();
  Owned<CUevent> marker_;
  std::array<Owned<CUstream>, 2> partitionStreams_;
};

}  // namespace twofold::cuda
