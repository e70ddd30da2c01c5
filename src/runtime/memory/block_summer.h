// The host's side of checksum.cl. Its kernel is built at the first use, which may wait.
#pragma once

#include "runtime/kernels/own_kernels.h"
#include "runtime/memory/checksum.h"

namespace twofold {

class BlockSummer {
 public:
  BlockSummer(Device& device, KernelStore& store);

  Device& device() const { return *device_; }

  /// Puts each block's checksum plus `salt` at the block's index in `sums`. `data` has `size`
  /// bytes. It does nothing if there is `halt`, and its first word is set.
  void enqueue(Queue& queue, const DeviceArgument& data, size_t size, BlockRange blocks,
               uint64_t salt, const DeviceArgument& sums,
               const std::shared_ptr<Memory>& halt = nullptr);
  /// The checksums of the blocks as they are once the queue has got here. Waits.
  std::vector<uint64_t> sumsOf(Queue& queue, const DeviceArgument& data, size_t size,
                               BlockRange blocks);
  /// Builds the kernel now.
  void prepare();
  /// Only the sums that heed a halt can avoid quarantined units.
  OwnKernels& kernels() { return placed_; }

 private:
  Device* device_;
  const KernelStore* store_;
  OwnKernels placed_;
  std::shared_ptr<DeviceKernel> kernel_;
  uint64_t salt_ = 0;
  /// For sumsOf, with its room in blocks. A thread takes it away while it waits.
  std::pair<std::shared_ptr<Memory>, size_t> spareSums_;
};

}  // namespace twofold
