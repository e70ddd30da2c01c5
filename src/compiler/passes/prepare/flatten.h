// Inlines every call, so that later passes see all that a kernel does in one function, and removes
// the rest of the module.
//
// Refuses recursion, indirect calls and kernels past a size limit.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void flatten(llvm::Function& kernel);

}  // namespace twofold::compiler
