// Finds barriers that only some work-items of a group may reach. OpenCL forbids them, but on GPUs
// `if (outside) return;` before a barrier works, and programs rely on it.
//
// Errs towards yes.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

bool hasDivergentBarrier(llvm::Function& kernel);

}  // namespace twofold::compiler
