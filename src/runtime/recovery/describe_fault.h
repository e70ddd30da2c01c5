// Finds out where a launch that failed its check went wrong, and puts it into words.
#pragma once

#include "runtime/launch/submitted_launch.h"
#include "runtime/recovery/workbench.h"

namespace twofold {

/// As far as the judgement tells, without the device.
Fault describeVerdict(const SubmittedLaunch& launch, const Judgement& judgement);
/// Also reads the device, and may run the shadow again on its mirrors.
Fault describeAndLocate(Workbench& bench, const SubmittedLaunch& launch,
                        const Judgement& judgement);

}  // namespace twofold
