// Inlines every call, so that later passes see all that a kernel does in one function, and removes
// the rest of the module.
//
// Refuses recursion, indirect calls and kernels past a size limit.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void flatten(llvm::Function& kernel);

/// Before `flatten`, for a driver whose work-items share a structure that is passed by value: the
/// kernel then works on the parameter itself, so that the analysis sees any write to it.
void shareValueParameters(llvm::Function& kernel);

}  // namespace twofold::compiler
