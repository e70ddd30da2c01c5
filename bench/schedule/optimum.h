// The least energy of any cyclic schedule, from an integer program that shares nothing with the
// planner. GLPK is under the GPL, so its glpsol runs as a process of its own.
#pragma once

#include <twofold/schedule.h>

namespace twofold::bench {

/// For one hyperperiod, over all cycles of up to `plan.mostHyperperiods`. Nothing if there is no
/// schedule. It must list every batch size. All times must be whole milliseconds; a best schedule
/// then has such starts too. Throws unless the solver proves its answer.
std::optional<double> optimalJoules(const schedule::Plan& plan);

}  // namespace twofold::bench
