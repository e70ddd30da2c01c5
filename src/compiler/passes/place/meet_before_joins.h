// PoCL copies the rest of a kernel for each edge that leaves the code which a barrier dominates. If
// work-items leave by different edges, it then takes the copies of a later barrier for different
// ones, and sends all work-items where the first one went. This makes work-items that have parted
// meet at a barrier of their own before they leave such code.
//
// Assumes that private variables are in registers, and that no pass adds a branch afterwards.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void meetBeforeJoins(llvm::Function& kernel);

}  // namespace twofold::compiler
