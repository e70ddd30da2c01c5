// The report as one HTML page that needs no script and no other file.
#pragma once

#include "report/record_set.h"

namespace twofold {

/// The same records give the same bytes.
std::string toHtml(const RecordSet& records, const std::string& version,
                   double coverage = kDefaultCoverage);

}  // namespace twofold
