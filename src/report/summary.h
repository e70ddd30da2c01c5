// The run record for a terminal.
#pragma once

#include <string>

#include "report/run_outcome.h"

namespace twofold {

std::string summarise(const RunOutcome& outcome);

/// Ranges of unit ids, shortened if there are many.
std::string describeUnits(const std::vector<uint32_t>& units);

}  // namespace twofold
