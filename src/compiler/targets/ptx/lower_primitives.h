// Gives the primitives their meaning in PTX. Assumes that the placeholders are resolved.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void lowerPrimitives(llvm::Function& kernel, uint32_t smVersion);

}  // namespace twofold::compiler
