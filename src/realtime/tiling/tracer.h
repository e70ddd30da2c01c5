// Runs kernels' tracers, and turns their tables into footprints.
#pragma once

#include "realtime/tiling/footprint.h"
#include "realtime/tiling/recorded_launch.h"

namespace twofold::tiling {

class Tracer {
 public:
  Tracer(Device& device, Queue& queue) : device_(&device), queue_(&queue) {}

  /// For a launch that has groups. Throws Unprotectable with the reason if it must stay whole.
  std::shared_ptr<const Footprint> trace(const RecordedLaunch& launch);
  size_t traces() const { return known_.size(); }

 private:
  /// Null if a group touches too many lines.
  std::shared_ptr<const Footprint> run(const RecordedLaunch& launch, const BuiltVariant& tracer);
  /// The tables of these groups, or nothing if one was too small.
  std::optional<std::vector<uint32_t>> fillTables(const RecordedLaunch& launch,
                                                  const BuiltVariant& tracer, size_t first,
                                                  size_t count, size_t slots);

  Device* device_;
  Queue* queue_;
  std::shared_ptr<Memory> tables_;
  /// Also by all that the trace depends on.
  std::map<std::pair<const BuiltVariant*, std::string>, std::shared_ptr<const Footprint>> known_;
};

}  // namespace twofold::tiling
