// What lies at an address: fine-grained memory, coarse-grained memory, or nothing of Twofold's.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include <twofold/offload/queue.h>

#include "runtime/memory/allocation.h"

namespace twofold::offload::detail {

struct Ownership {
  Agent agent;
  std::atomic<bool> isOnDevice = false;
};

/// A block of coarse-grained memory, or one allocation of fine-grained memory: the host may change
/// its neighbours at any time, so they must not share its mirror.
struct Place {
  ByteRange addresses;
  /// Keeps it allocated.
  std::shared_ptr<void> pages;
  /// Null in fine-grained memory.
  std::shared_ptr<const Ownership> ownership;
  // Only the GPU's queues use these, under its lock.
  std::shared_ptr<Memory> memory;
  std::shared_ptr<Allocation> allocation;

  Region whole() const { return {allocation, {0, addresses.size}}; }
  /// Empty if that agent's kernels may use it now.
  std::string whyOutOfReach(Agent agent) const;
};

/// An address just past an allocation belongs to it. Null if there is none.
std::shared_ptr<Place> placeOf(uint64_t address);
/// Throws UsageError if the bytes start in it and do not end there.
std::shared_ptr<Place> placeOf(const void* start, size_t bytes);
std::vector<std::shared_ptr<Place>> placesOnGpu();

inline std::byte* bytesAt(uint64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Carves allocations from blocks. Its books lie outside them, where no hand-over can rewind them.
class Pool {
 public:
  /// Without an agent, of fine-grained memory.
  explicit Pool(std::optional<Agent> agent);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  const Ownership& ownership() const { return *ownership_; }
  void* allocate(size_t bytes, size_t alignment);
  void deallocate(void* address, size_t bytes, size_t alignment);
  /// Calls `move` with the blocks, unless they are there already. Throws UsageError if that would
  /// overwrite what the host wrote while the device had them.
  void handOver(bool toDevice, Contents contents,
                const std::function<void(std::span<const std::shared_ptr<Place>>)>& move);

 private:
  /// The blocks that small allocations of one size class share.
  struct Slabs {
    RangeSet unused;
    size_t nextBytes = 0;
  };

  uint64_t addBlock(size_t bytes);

  std::shared_ptr<Ownership> ownership_;
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Place>> blocks_;
  std::map<size_t, Slabs> slabs_;
  /// Of the host's copy of each block, by address, while the device has its contents.
  std::map<uint64_t, std::vector<uint64_t>> checksums_;
};

}  // namespace twofold::offload::detail
