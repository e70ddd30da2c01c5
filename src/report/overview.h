// Several records for a terminal.
#pragma once

#include "report/record_set.h"

namespace twofold {

/// Each record, and then the campaigns side by side.
std::string summarise(const RecordSet& records, double coverage = kDefaultCoverage);

}  // namespace twofold
