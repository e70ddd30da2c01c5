// Shows, after a launch was run again, that its inputs are as they were before its first run. Two
// replicas that read one damaged input agree on a wrong result.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/recovery/workbench.h"

namespace twofold {

struct InputEvidence {
  std::set<Evidence> evidence;
  /// Why an input cannot be trusted. Empty if all can.
  std::string doubt;
};

/// The caller must have shown that the replicas agreed, and that no store went to a wrong address
/// where addresses are compared. Waits.
InputEvidence examineInputs(Workbench& bench, Queue& queue, const LaunchPlan& plan);

/// Whether an input differs from its copy or checksums, where it has any. Waits.
bool findsDamagedInput(Workbench& bench, Queue& queue, const LaunchPlan& plan);

}  // namespace twofold
