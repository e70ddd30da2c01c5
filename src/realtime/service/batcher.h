// The rings, and the policy that cuts them into batches. A batch goes only to a group that is free,
// so none waits behind a slow one.
#pragma once

#include <deque>

#include "realtime/service/controller.h"
#include "realtime/service/engine.h"

namespace twofold::service {

class Batcher {
 public:
  Batcher(Engine& engine, const ItemFunction& function, const ServiceOptions& options,
          Controller controller);

  size_t itemBytes() const { return itemBytes_; }
  size_t resultBytes() const { return resultBytes_; }

  // As Service has them, but these only touch the rings.
  size_t put(std::span<const std::byte> items, Priority priority);
  size_t take(std::span<std::byte> results, Priority priority);
  void flush();

  /// Notes the batches that have ended, and starts those that are due.
  void advance(HostClock::time_point now);

  RingCounts counts(Priority priority) const {
    return rings_[static_cast<size_t>(priority)].counts;
  }
  uint32_t batch() const { return controller_.batch(); }

 private:
  /// Positions count items since the start: collected <= served <= started <= accepted.
  struct Ring {
    uint32_t firstSlot = 0;
    RingCounts counts;
    uint64_t served = 0;
    uint64_t started = 0;
    /// The items before it do not wait for more.
    uint64_t flushed = 0;
    uint32_t busyGroups = 0;
  };

  struct Assignment {
    uint32_t group = 0;
    /// Null for a group that has yet to report for work.
    Ring* ring = nullptr;
    uint64_t position = 0;
  };

  Ring& ringOf(Priority priority) { return rings_[static_cast<size_t>(priority)]; }
  void reap();
  size_t groupsFor(Priority priority);
  void startBatches(Priority priority, uint32_t fewest);

  Engine* engine_;
  Layout layout_;
  size_t itemBytes_;
  size_t resultBytes_;
  ServiceOptions options_;
  Controller controller_;
  std::array<Ring, kRings> rings_;
  std::deque<uint32_t> free_;
  /// In the order in which they were started.
  std::vector<Assignment> busy_;
  size_t newArrivals_ = 0;
  /// Since when the next batch of the normal ring has been filling.
  std::optional<HostClock::time_point> fillingSince_;
};

}  // namespace twofold::service
