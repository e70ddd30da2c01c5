// A campaign's faults in kernels that run on the CPU. Those are part of the program, so they have
// no sites. A transient fault flips a bit in the first value that one group writes, and the other
// models do not reach them.
#pragma once

#include "offload/cpu_launch.h"
#include "runtime/config/settings.h"
#include "runtime/injection/injector.h"

namespace twofold::offload::detail {

/// Call for each launch. Offers it to a survey, and gives the trial's flip if that lies in it.
/// Without protection both twins get the flip, as the program's only run would.
std::optional<FaultSpec> flipOfCampaign(Injector& injector, const CpuLaunch& launch,
                                        const std::string& kernel, uint64_t number,
                                        bool isProtected);

}  // namespace twofold::offload::detail
