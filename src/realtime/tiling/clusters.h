// Finds the launches that may gain from being tiled together, and cuts them into strips.
#pragma once

#include "realtime/tiling/dependencies.h"
#include "realtime/tiling/plan.h"

namespace twofold::tiling {

/// Consecutive launches that pass data on, and that are about equally large.
struct Candidate {
  /// In the sequence.
  size_t first = 0;
  std::vector<TracedLaunch> launches;
  /// Their launches count from `first`.
  std::vector<Dependencies> dependencies;
  /// Of the largest launch.
  uint64_t bytes = 0;
};

/// A launch without a footprint stays whole, and nothing moves past it.
std::vector<Candidate> findCandidates(std::span<const TracedLaunch> launches);

/// Each slice goes to the first strip that holds all that it depends on, and has room. A stencil's
/// strips thus move by a slice with every launch, and nothing is computed twice.
Cluster cutIntoStrips(const Candidate& candidate, uint64_t stripBytes, uint32_t queues);

}  // namespace twofold::tiling
