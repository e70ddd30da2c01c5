// The host's side of guards.cl. Nothing here blocks.
#pragma once

#include "runtime/memory/block_summer.h"

namespace twofold {

/// A range of numbers of any type. A number's bits, at the top of 64, become a key that is ordered
/// like it when they are flipped by one of two masks, according to the highest.
struct KeyRange {
  bool wide = false;
  uint64_t flipIfClear = 0;
  uint64_t flipIfSet = 0;
  uint64_t low = 0;
  uint64_t high = 0;
};

class GuardKernels {
 public:
  GuardKernels(BlockSummer& summer, const KernelStore& store);

  Device& device() const { return *device_; }

  /// Puts each block's checksum plus `salt` at the block's index in `sums`. `data` has `size`
  /// bytes.
  void sumBlocks(Queue& queue, const DeviceArgument& data, size_t size, BlockRange blocks,
                 uint64_t salt, const DeviceArgument& sums) const;
  // These add to a DeviceTally.
  void compareSums(Queue& queue, const DeviceArgument& sums, const DeviceArgument& baselines,
                   BlockRange blocks, uint64_t salt, const DeviceArgument& tally) const;
  void checkRange(Queue& queue, const DeviceArgument& data, uint32_t first, uint32_t count,
                  const KeyRange& range, const DeviceArgument& tally) const;

 private:
  Grid gridFor(size_t items) const;

  BlockSummer* summer_;
  Device* device_;
  size_t groupSize_;
  std::shared_ptr<DeviceKernel> compareSums_;
  std::shared_ptr<DeviceKernel> checkRange_;
};

}  // namespace twofold
