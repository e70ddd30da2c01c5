// Selects the writes to local memory that paired lanes must check and commit once, and refuses a
// kernel that would notice that its work-items lie on every other lane.
//
// It cannot see a kernel that trusts a warp to run in step without saying so by `volatile`.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

std::vector<BufferWrite> findLocalWritesForPairing(llvm::Function& kernel);

/// The part of that which paired groups need too: their lanes stop waiting at different times.
void refuseTrustInLockstep(llvm::Function& kernel);

}  // namespace twofold::compiler
