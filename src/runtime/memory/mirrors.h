// The memory that Twofold keeps beside the program's on one device: mirrors, checkpoints and logs.
#pragma once

#include <atomic>

#include "runtime/memory/allocation.h"

namespace twofold {

/// What the mirrors and checkpoints of all devices take together. Safe for several threads.
struct MirrorBudget {
  uint64_t limit = UINT64_MAX;
  std::atomic<uint64_t> used = 0;
};

/// Work that may touch any memory of a device, such as a kernel that runs unprotected on CUDA. Once
/// all verdicts are in and all mirrors stale, more of it needs no preparation and no lock, until
/// the generation changes.
struct OpaqueWork {
  /// The calls that are enqueuing some. Until they return, no mirror is refreshed.
  Activity calls;
  std::atomic<uint64_t> generation = 1;
  /// A stream whose sample must learn of the next work on any other.
  std::atomic<const void*> sampledStream = nullptr;

  /// Call when a launch may become pending, a mirror fresh or a buffer guarded.
  void needsPreparation() { ++generation; }
};

class Mirrors {
 public:
  Mirrors(Device& device, std::shared_ptr<MirrorBudget> budget, std::shared_ptr<OpaqueWork> opaque)
      : opaqueWork(std::move(opaque)), device_(&device), budget_(std::move(budget)) {}

  /// Gives it a mirror, all of which is stale. Throws Unprotectable.
  void create(Allocation& allocation) const;
  /// Of the original or of the mirror. Throws Unprotectable.
  Memory& checkpointOf(Allocation& allocation, size_t replica) const;
  /// Room for a restore point's copy of it, which may be taken from one that no pending launch
  /// needs. Null if there is none to spare.
  std::shared_ptr<Memory> copyFor(const std::shared_ptr<const void>& owner,
                                  const std::shared_ptr<Allocation>& allocation) const;
  /// Gives up all of those for good, because memory is short. False if there were none.
  bool dropCopies() const;
  /// Room for a launch's log of varying values. The launches of one `queue` run in order, and so
  /// share theirs; null stands for none. Throws Unprotectable.
  std::shared_ptr<Memory> logFor(const void* queue, size_t bytes) const;
  /// Gives back those that no launch is using.
  void dropLogs() const { logs_.clear(); }
  /// Any memory that counts against the budget. Throws Unprotectable.
  std::shared_ptr<Memory> withinBudget(
      size_t size, const std::function<std::shared_ptr<Memory>()>& allocate) const;
  /// Gives back its mirror and checkpoints, unless a launch is using them.
  static void drop(Allocation& allocation);

  /// The addresses whose mirrors lie `heap.size` bytes above them. Empty if there are none.
  ByteRange heap;
  /// All contexts of a device share it.
  const std::shared_ptr<OpaqueWork> opaqueWork;

 private:
  struct Log {
    std::shared_ptr<Memory> memory;
    size_t bytes = 0;
    const void* queue = nullptr;
  };

  size_t dropUnusedCopies() const;

  Device* device_;
  std::shared_ptr<MirrorBudget> budget_;
  /// The allocations that have such copies.
  mutable std::vector<std::weak_ptr<Allocation>> copied_;
  /// It also counts some that have gone since.
  mutable size_t copiedBytes_ = 0;
  mutable bool memoryIsShort_ = false;
  mutable std::vector<Log> logs_;
};

}  // namespace twofold
