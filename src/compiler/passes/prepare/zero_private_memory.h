// Zeroes a PTX kernel's .local memory just before its first use, for the reason that
// define_undefined.h gives. Most such memory serves a path that hardly ever runs, such as the sine
// of a huge angle, and zeroing it at the start would cost a light kernel more than its own work.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void zeroPrivateMemory(llvm::Function& kernel, llvm::ArrayRef<llvm::Instruction*> accesses);

}  // namespace twofold::compiler
