// Keeps one of Twofold's own kernels off quarantined units. Groups on the other units draw the
// original groups from a counter in the control block, which the last to leave sets back.
//
// The work is always done: if every group lands on a quarantined unit, the last of them does it.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// Assumes that no work-item returns before a barrier.
void avoidQuarantine(llvm::Function& kernel);

}  // namespace twofold::compiler
