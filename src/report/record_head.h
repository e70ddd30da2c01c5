// A framework's record is nearly all kernels, which say nothing of a fleet that their sums do not.
// Reading only what stands before them takes the same short time for any record.
#pragma once

#include "report/run_outcome.h"

namespace twofold {

/// The origin, the processes, a status of 0 if it ended, and for each device one protected kernel
/// that stands for all that was compared there. Nothing, if the file must be read whole: it has a
/// fault, is cut short, or is not laid out as this release writes it.
std::optional<RunOutcome> readHeadOfRun(const std::string& file);

}  // namespace twofold
