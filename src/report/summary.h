// The run record for a terminal. Whatever it holds, its summary takes at most kScreenLines lines of
// kScreenColumns. The verdict and the gravest fault always show, and what is left out is counted.
#pragma once

#include <string>

#include "report/run_outcome.h"

namespace twofold {

std::string summarise(const RunOutcome& outcome);

/// The lines that the summary ends with.
std::string summariseVerdict(const RunOutcome& outcome);

}  // namespace twofold
