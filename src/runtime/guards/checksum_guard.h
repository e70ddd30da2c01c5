// The baselines of one buffer, and the checks against them. A check has three stages, so that none
// need wait: start() on the device, collect() once that has ended, and the Verification on any
// thread. The baselines must not change, nor the guard die, while one of those is left.
#pragma once

#include "runtime/guards/guard_kernels.h"
#include "runtime/guards/traffic.h"
#include "runtime/guards/verifier.h"

namespace twofold {

class ChecksumGuard {
 public:
  /// For `size` bytes, whose baselines are at first those of zeros.
  ChecksumGuard(const GuardKernels& kernels, Queue& queue, size_t size, bool verifiesOnDevice);

  BlockRange allBlocks() const { return {0, baselines_.size()}; }
  size_t baselineBytes() const { return baselines_.size() * sizeof(uint64_t); }
  const Traffic& traffic() const { return traffic_; }

  /// Call before the host writes `bytes` at `offset`. Blocks if they cover only part of a block.
  void rebase(Queue& queue, Memory& data, size_t offset, std::span<const std::byte> bytes);

  /// The last check must have been collected.
  void start(Queue& queue, const DeviceArgument& data, BlockRange blocks);
  /// On the queue that it was started on. Blocks until that has ended.
  Verification collect(Queue& queue);

 private:
  void sum(Queue& queue, const DeviceArgument& data, BlockRange blocks);
  void uploadBaselines(Queue& queue, BlockRange blocks);
  ByteRange bytesOf(size_t block) const;
  std::optional<Damage> compare(size_t first, std::span<const uint64_t> sums, uint64_t salt) const;

  const GuardKernels* kernels_;
  size_t size_;
  std::vector<uint64_t> baselines_;
  std::shared_ptr<Memory> sums_;
  /// Differs for each check, so that sums which an earlier one left cannot pass.
  uint64_t salt_ = 0;
  BlockRange started_;
  // Only if it verifies on the device.
  std::shared_ptr<Memory> deviceBaselines_;
  std::optional<DeviceTally> tally_;
  Traffic traffic_;
};

}  // namespace twofold
