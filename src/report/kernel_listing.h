// The part of a run's summary that says what was protected, and why the rest was not.
#pragma once

#include "report/run_outcome.h"
#include "report/wrapping.h"

namespace twofold {

struct KernelListing {
  Lines lines;
  /// The entries of the record that no row accounts for.
  size_t kernelsLeftOut = 0;
  size_t reasonsCut = 0;
};

/// A row for each kernel if that fits, and otherwise for each library and reason. Rows are sorted
/// by time. Where even those do not fit, the unprotected ones have precedence, for their advice.
KernelListing listKernels(const RunOutcome& outcome, size_t mostLines);

}  // namespace twofold
