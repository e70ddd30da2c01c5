// Finds out whether a mismatch follows a unit, by running the chunk that differed again on single
// units. Only the shadow runs, so the program's own buffers stay as they are.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/recovery/workbench.h"

namespace twofold {

struct Blame {
  /// Each gives the same wrong answer every time, where two other units agree on another.
  std::vector<uint32_t> badUnits;
  /// Two units differ every time, and there is no third to say which is right.
  bool lacksReferee = false;
};

/// `suspects` ran the chunk. Waits.
Blame diagnose(Workbench& bench, Queue& queue, const LaunchPlan& plan, uint32_t chunk,
               const ReplicaUnits& suspects);

}  // namespace twofold
