// Plans the launches whose primary logs its varying values for the shadow. The primary then has
// half of the units, so a kernel whose blocks wait for each other is taken only where that is safe.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/memory/mirrors.h"
#include "runtime/units/units.h"

namespace twofold {

inline constexpr Variant kLoggingVariant{.logging = Logging::Varying};

/// What a launch with these arguments must log. Throws Unprotectable.
Logging loggingFor(const LaunchPlan& plan, const KernelManifest& manifest);

/// For a plan that has its variant. Sizes the log, and cuts the grid anew if the kernel may wait.
/// Throws Unprotectable.
void planLog(LaunchPlan& plan, const DeviceInfo& device, Units& units);

/// Changes a plan that LaunchPlan::canTurnToLog. It keeps its mirrors, which later launches count
/// on and which must so be copied after it. Throws Unprotectable, and then leaves the plan as it
/// was.
void turnToLog(LaunchPlan& plan, const DeviceInfo& device, Units& units, const Mirrors& mirrors);

/// Lets the kernel's next log be larger, or its next launches do without. Says why this one
/// is unprotected.
Reason noteOverflow(const LaunchPlan& plan);

}  // namespace twofold
