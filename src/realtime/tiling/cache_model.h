#pragma once

#include "realtime/tiling/clusters.h"
#include "realtime/tiling/steps.h"

namespace twofold::tiling {

/// The share of the slices' reads that would hit a fully associative LRU cache, which starts empty.
/// Only a sample of the lines is followed.
double simulateHitRate(const Candidate& candidate, std::span<const Step> steps, size_t cacheBytes);

}  // namespace twofold::tiling
