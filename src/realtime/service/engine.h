// Gets batches through the device. It holds no policy: the batcher says which batch goes where.
#pragma once

#include <twofold/service.h>

#include "device/clock.h"

namespace twofold::service {

inline constexpr size_t kRings = 2;

/// Consecutive slots. Those of the high-priority ring follow those of the normal one.
struct Batch {
  uint32_t firstSlot = 0;
  uint32_t count = 0;
};

struct Layout {
  uint32_t groups = 1;
  uint32_t groupSize = 1;
  std::byte* items = nullptr;
  std::byte* results = nullptr;
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual const Layout& layout() const = 0;
  /// Only on a group that is free.
  virtual void start(uint32_t group, Batch batch) = 0;
  /// Whether it is ready for a batch, and the results of its last one are in their slots.
  virtual bool isFree(uint32_t group) = 0;
  /// Call often. Throws DriverError if the device has failed.
  virtual void tend(HostClock::time_point /*now*/, bool /*hasWork*/) {}
  /// Returns when the device is no longer in use.
  virtual void stop() = 0;
  virtual uint64_t timeOuts() const { return 0; }
};

// These two give null where a running kernel cannot talk to the host.
std::unique_ptr<Engine> makePersistentEngine(Session& session, const ItemFunction& function,
                                             const ServiceOptions& options);
/// Launches each batch unprotected, on a queue of its group's own, without copies.
std::unique_ptr<Engine> makeLaunchingEngine(Session& session, const ItemFunction& function,
                                            const ServiceOptions& options);

/// Copies each batch to the device and launches it through the session, one at a time.
std::unique_ptr<Engine> makeSessionEngine(Session& session, const ItemFunction& function,
                                          const ServiceOptions& options);

}  // namespace twofold::service
