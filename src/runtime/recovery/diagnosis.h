// Finds out whether a mismatch follows a unit, by running the chunk that differed again on single
// units. Only the shadow runs, so the program's own buffers stay as they are.
#pragma once

#include "runtime/launch/launch_plan.h"

namespace twofold {

struct Diagnosis {
  /// Each gives the same wrong answer every time, where two other units agree on another.
  std::vector<uint32_t> badUnits;
  /// Two units differ every time, and there is no third to say which is right.
  bool lacksReferee = false;
};

/// `suspects` ran the chunk. `resetMirrors` must undo what the shadow overwrites of its inputs.
/// Blocks.
Diagnosis diagnose(Protector& protector, Queue& queue, const LaunchPlan& plan, uint32_t chunk,
                   const ReplicaUnits& suspects, const std::function<void()>& resetMirrors);

}  // namespace twofold
