// How floats are folded depends on who folds them: a compiler's front end rounds the product in
// `1.1f * 2.3f - c`, while its optimiser fuses it if the factors came from variables. So Twofold
// folds no arithmetic on floats. Where all operands turn out to be constants, the first is printed
// as a variable, and the driver's front end leaves the operation alone, as it did in the source.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// Hides the first operand of each rounding operation from the passes that follow.
void hideFloatOperands(llvm::Function& kernel);

/// Shows those again whose operation cannot be folded.
void revealFloatOperands(llvm::Function& kernel);

/// A call that stands for its operand, and must be printed as a variable.
bool isHiddenOperand(const llvm::Value& value);

}  // namespace twofold::compiler
