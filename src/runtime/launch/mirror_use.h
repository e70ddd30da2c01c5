// Keeps what is known of mirrors right as launches use them. None of this waits.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/memory/mirrors.h"

namespace twofold {

/// The host may have written its own memory, unless a launch is using it. With `always`, all of the
/// plan's memory is taken as written.
void distrustHostMemory(const LaunchPlan& plan, bool always);

/// Gives each argument its twin, and lists the stale parts of its mirror. It may be called again.
/// Throws Unprotectable.
void attachMirrors(LaunchPlan& plan, const Mirrors& mirrors);

/// Notes that the launch is on its way. Without a user, nobody will wait for it, and its mirrors
/// are not trusted afterwards.
void noteUses(const LaunchPlan& plan, const std::shared_ptr<MemoryUser>& user, uint64_t epoch);

/// For a launch that may have run in part, or not at all.
void distrustUses(const LaunchPlan& plan);

}  // namespace twofold
