// Wraps the kernel in a loop. Each group looks up the side of the unit that it landed on, and draws
// chunks of the original grid from that side's ticket counter until none are left. It records each
// chunk with the units on which it began and ended.
//
// Assumes virtual ids. No group waits for one that may not be resident, so a side that got no group
// stays unfinished; the checker sees that. Assumes also that no work-item waits for one that has
// returned.
#pragma once

#include "compiler/passes/compare/log_values.h"
#include "compiler/passes/compare/pair_groups.h"

namespace twofold::compiler {

/// With `pairing`, that decides the side instead of the unit.
void selfPlace(llvm::Function& kernel, const Fingerprint* fingerprint, const GroupPairing* pairing,
               const ValueLog* log, const CompileRequest& request);

}  // namespace twofold::compiler
