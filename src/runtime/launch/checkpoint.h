// Copies of what a launch updates in place, and of its mirrors, from which it can be run again.
// They go through the driver's copies, since a kernel could land on a bad unit. Those heed no halt,
// and an allocation has room for one checkpoint, so no other launch may be pending on the queue.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/memory/mirrors.h"

namespace twofold {

/// Throws Unprotectable if there is no memory for it.
void saveCheckpoint(Queue& queue, const Mirrors& mirrors, const LaunchPlan& plan);
/// Does nothing without a checkpoint.
void restoreOriginals(Queue& queue, const LaunchPlan& plan);
/// Undoes what the shadow overwrote of its inputs. Without a checkpoint the originals stand in,
/// which serves for a diagnosis, and not for a recovery.
void restoreMirrors(Queue& queue, const LaunchPlan& plan);

void copyToMirror(Queue& queue, const PlannedArgument& argument);

}  // namespace twofold
