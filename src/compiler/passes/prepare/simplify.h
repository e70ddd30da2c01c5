// The few of LLVM's own passes that Twofold runs. Optimising is left to the driver, so that the
// arithmetic, and with it every rounding, stays as the user wrote it.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// Turns variables into registers, and removes dead code, repeated code and empty blocks.
void simplify(llvm::Function& kernel);

/// Gives each loop one entry. PoCL crashes on other loops in a kernel with a barrier, and placement
/// can add barriers.
void makeReducible(llvm::Function& kernel);

/// As `tidy`, but it leaves every live operation as it is, and takes many variables quickly.
void promoteVariables(llvm::Function& kernel);

/// As `promoteVariables`, but it also folds constants, in branches too.
void foldConstants(llvm::Function& kernel);

/// Only turns variables into registers and removes dead code. Moves no barrier.
void tidy(llvm::Function& kernel);

}  // namespace twofold::compiler
