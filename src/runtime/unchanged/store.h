// Room for copies of the program's memory: on the device as far as that is allowed, and beyond it
// in the host's pinned memory. It is addressed as one row of bytes.
#pragma once

#include "device/cuda/device.h"
#include "device/cuda/heap.h"
#include "runtime/memory/mirrors.h"

namespace twofold::cuda {

class Store {
 public:
  /// Its device memory counts against the budget of `mirrors`.
  Store(CudaDevice& device, Heap& heap, const Mirrors& mirrors)
      : device_(&device), heap_(&heap), mirrors_(&mirrors) {}

  size_t capacity() const { return capacity_; }
  size_t bytesOnDevice() const { return onDevice_; }
  /// Says whether it has that capacity now.
  bool grow(size_t capacity, size_t mostOnDevice, size_t mostOnHost = SIZE_MAX);
  /// No copy may be under way. Giving back pinned memory waits for the device.
  void release();

  // The ranges lie one behind the other from that offset on. These throw DriverError.
  void save(std::span<const ByteRange> ranges, size_t offset, CUstream stream) const;
  void restore(std::span<const ByteRange> ranges, size_t offset, CUstream stream) const;

 private:
  void copy(std::span<const ByteRange> ranges, size_t offset, bool saves, CUstream stream) const;

  CudaDevice* device_;
  Heap* heap_;
  const Mirrors* mirrors_;
  /// By the offset at which each ends.
  std::map<size_t, std::pair<std::shared_ptr<Memory>, size_t>> parts_;
  size_t capacity_ = 0;
  size_t onDevice_ = 0;
};

}  // namespace twofold::cuda
