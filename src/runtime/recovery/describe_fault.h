// Finds out where a launch that failed its check went wrong, and puts it into words.
#pragma once

#include "runtime/launch/launch_plan.h"

namespace twofold {

/// Reads the device, and may run the shadow again on its mirrors.
FaultRecord describeFault(Protector& protector, Queue& queue, const LaunchPlan& plan,
                          const LaunchSite& site, std::span<const uint32_t> slot, Verdict verdict);

FaultRecord describeCheckerFailure(const LaunchPlan& plan, const std::string& what);
FaultRecord describeHang(const LaunchPlan& plan, std::chrono::milliseconds deadline);

}  // namespace twofold
