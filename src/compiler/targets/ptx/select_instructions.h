// Turns every operation that the lifter or a pass wrote as LLVM IR into PTX text, so that only
// such text, phis and branches are left.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// `smVersion` is that of the output, as 80 for sm_80.
void selectInstructions(llvm::Function& kernel, uint32_t smVersion);

/// The variable, private memory or original parameter whose address the value is, or null.
const llvm::Value* symbolBehind(const llvm::Value* value);

/// The width of the register that holds a value of this type.
unsigned registerBits(const llvm::Type* type);

}  // namespace twofold::compiler
