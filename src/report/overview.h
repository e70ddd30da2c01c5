// Several records for a terminal.
#pragma once

#include "report/record_set.h"

namespace twofold {

/// Each record, unless they are many; then the campaigns side by side, and the fleet.
std::string summarise(const RecordSet& records, double coverage = kDefaultCoverage);

}  // namespace twofold
