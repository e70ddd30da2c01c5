// Reads a run's file, also one that has only `format`, `launches`, `faults` and `kernels`.
#pragma once

#include "report/json_field.h"
#include "report/run_outcome.h"

namespace twofold {

/// Throws a UsageError that names the file and the cause.
RunOutcome readRunRecord(const JsonField& root);

}  // namespace twofold
