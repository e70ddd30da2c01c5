// Turns steps into a function that enqueues them. Whole launches get all that sub-launches do: a
// graph, and an early start.
#pragma once

#include "realtime/tiling/recorded_launch.h"
#include "realtime/tiling/steps.h"

namespace twofold::tiling {

/// Memory to use in place of buffers, by their numbers.
using Substitutes = std::map<uint32_t, std::shared_ptr<Memory>>;

class Replayer {
 public:
  Replayer(Device& device, Queue& queue) : device_(&device), queues_{&queue} {}

  /// The function must not outlive this. Throws Unprotectable if a kernel cannot run in parts.
  std::function<void()> prepare(std::span<const RecordedLaunch> launches,
                                std::span<const Step> steps, const Substitutes& substitutes = {});
  /// Null if only the original can run.
  const BuiltVariant* variantFor(const RecordedLaunch& launch, Step::Kind kind) const;

 private:
  Queue& queue(uint32_t number);

  Device* device_;
  std::vector<Queue*> queues_;
  std::vector<std::unique_ptr<Queue>> ownQueues_;
};

}  // namespace twofold::tiling
