// Puts a cluster's sub-launches in an order, on its queues.
//
// Strips take turns among the queues. Each follows its predecessor a few launches behind, so that
// one strip keeps the device busy while the other is between two sub-launches.
#pragma once

#include "realtime/tiling/plan.h"

namespace twofold::tiling {

struct Step {
  enum class Kind : uint8_t {
    Whole,
    Part,
    /// For all that the other queue holds so far.
    Wait,
  };

  Kind kind = Kind::Whole;
  size_t launch = 0;
  /// Groups along the axis that is cut.
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t queue = 0;
  uint32_t otherQueue = 0;
};

std::vector<Step> wholeSteps(size_t first, size_t end);

/// They follow all that queue 0 holds, and whatever comes next on it follows them.
std::vector<Step> stepsOf(const Cluster& cluster);
/// Of the launches from `first` to `end`, neither of which lies inside a cluster.
std::vector<Step> stepsOf(const Plan& plan, size_t first, size_t end);

}  // namespace twofold::tiling
