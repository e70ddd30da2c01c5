// Options::guardAll on one device. A block gets a baseline right after it is written, and is
// verified before it is written again or read by the host; if a launch has read it, also before the
// program can see any result. Whatever may write a block takes its baseline away first, so a write
// that nobody follows up leaves it unguarded and raises no alarm.
//
// Calls that take a queue block, so none may come while that could deadlock.
#pragma once

#include "runtime/guards/guard_kernels.h"
#include "runtime/memory/allocation.h"

namespace twofold {

class AutoGuard {
 public:
  explicit AutoGuard(Protector& protector) : protector_(&protector) {}

  /// For an allocation that is created with these contents.
  static void baselineFromHost(Allocation& allocation, std::span<const std::byte> contents);
  static void forget(const Region& region);

  /// For its blocks that have none. All writes to them must come before in the queue.
  void baseline(Queue& queue, const Region& region);
  /// Describes the first damage. Damaged blocks lose their baselines.
  std::optional<std::string> verify(Queue& queue, const Region& region);

  void noteRead(const Region& region);
  /// Verifies what launches have read since the last call, up to the first damage.
  std::optional<std::string> verifyWhatWasRead(Queue& queue);
  void forgetWhatWasRead();

 private:
  /// Empty if the driver fails, whose error the program gets from its own next call.
  std::vector<uint64_t> sumsOf(Queue& queue, Allocation& allocation, BlockRange blocks);

  Protector* protector_;
  std::optional<GuardKernels> kernels_;
  std::shared_ptr<Memory> sums_;
  size_t sumsCapacity_ = 0;
  uint64_t salt_ = 0;
  /// With its memory, which the program may release meanwhile.
  std::vector<std::pair<std::shared_ptr<Allocation>, std::shared_ptr<Memory>>> read_;
};

}  // namespace twofold
