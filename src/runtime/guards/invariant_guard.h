// One invariant of one buffer, checked in the stages that checksum_guard.h describes.
#pragma once

#include <twofold/guards.h>

#include "runtime/guards/guard_kernels.h"
#include "runtime/guards/traffic.h"
#include "runtime/guards/verifier.h"

namespace twofold {

class InvariantGuard {
 public:
  /// Throws a UsageError if the invariant cannot be checked on `size` bytes in that place.
  InvariantGuard(const GuardKernels& kernels, Queue& queue, size_t size, Invariant invariant,
                 size_t rowBytes, bool verifiesOnDevice);

  const Traffic& traffic() const { return traffic_; }

  bool isBriefFor(size_t bytes) const {
    return bytes <= size_t{32} << 10 && !std::holds_alternative<RowPredicate>(invariant_);
  }

  /// Around the program's own read, which so costs no further transfer. Elements or rows that it
  /// covers only in part are left out.
  void beforeRead(Queue& queue, const DeviceArgument& data, ByteRange range);
  Verification afterRead(size_t offset, std::span<const std::byte> bytes) const;

  /// Checks all of it, as it is at this point of the queue. The last check must have been
  /// collected.
  void start(Queue& queue, const DeviceArgument& data);
  /// On a queue that waits for those checks. Blocks.
  Verification collect(Queue& queue);

 private:
  ByteRange wholeUnitsIn(ByteRange range) const;
  Verification verification(size_t offset, std::vector<std::byte> bytes) const;

  const GuardKernels* kernels_;
  size_t size_;
  Invariant invariant_;
  /// Of an element, or for a predicate of a row.
  size_t unitBytes_;
  /// Kernels may write the buffer again before the host has fetched it.
  std::shared_ptr<Memory> snapshot_;
  bool started_ = false;
  // Only if it verifies on the device.
  KeyRange keys_;
  std::optional<DeviceTally> tally_;
  Traffic traffic_;
};

}  // namespace twofold
