// A way back to what a launch has overwritten, without a copy before every launch: one copy of each
// region from before its first write, and the launches since. It holds none of the program's
// memory alive, and its copies go when their allocations do.
#pragma once

#include "runtime/launch/launch_plan.h"

namespace twofold {

struct RestorePoint {
  /// A region that one of the launches reads or writes.
  struct Place {
    std::weak_ptr<Allocation> allocation;
    ByteRange range;
    /// What Allocation::writes is unless others than the stream's launches have written it since.
    uint64_t writes = 0;
    /// The program's own.
    std::weak_ptr<Memory> memory;
    /// The first launch that writes it, by its place among the launches.
    std::optional<size_t> savedBefore;
    /// As large as the allocation.
    std::weak_ptr<Memory> copy;
    /// Of its mirror, at the time of the copy. Null if the mirror told nothing of its own then.
    std::shared_ptr<Memory> mirrorSums;

    bool isSavedFor(size_t launch) const { return savedBefore && *savedBefore <= launch; }
    bool is(const Region& region) const {
      return range == region.range && allocation.lock() == region.allocation;
    }
  };

  /// `offset` bytes into one of `places`.
  struct Pointer {
    size_t place = 0;
    size_t offset = 0;
  };

  struct PastLaunch {
    /// Without its arguments.
    LaunchPlan plan;
    std::vector<std::variant<DeviceArgument, Pointer>> arguments;
    /// The sums of its fingerprints of values and of addresses.
    std::array<uint32_t, 2> totals{};
  };

  /// Its index, or the number of places if there is none.
  size_t placeOf(const Region& region) const;
  /// For a launch that comes after all of its own.
  void overlookWritesOf(const LaunchPlan& plan);
  /// For a launch that has passed its check. It takes what it needs out of the plan.
  void add(LaunchPlan& plan, std::span<const uint32_t> slot);

  std::vector<Place> places;
  /// Those with a verdict that the copies have not been brought past.
  std::vector<PastLaunch> launches;
  /// How many came before those.
  size_t firstLaunch = 0;
};

}  // namespace twofold
