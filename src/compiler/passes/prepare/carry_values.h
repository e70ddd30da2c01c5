// Moves the values that live across some edges into variables, so that those edges can be led
// through one common block. Values that are never live at the same edge share a variable: each
// will hold a register in that block.
#pragma once

#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

/// Each of `edges` is the only way into its successor. `end` will lead to the common block too.
void carryValues(llvm::Function& kernel, llvm::ArrayRef<llvm::BranchInst*> edges,
                 llvm::Instruction& end);

}  // namespace twofold::compiler
