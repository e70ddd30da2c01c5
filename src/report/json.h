// The run record as a file. docs/formats.md describes it.
#pragma once

#include <string>

#include "report/run_outcome.h"

namespace twofold {

std::string toJson(const RunOutcome& outcome);

}  // namespace twofold
