// Moves PTX loads of global memory in front of the stores to shared memory that precede them in a
// block. ptxas would do so itself, but not across the exchanges of paired lanes; a kernel that
// stages a tile would then wait for one load at a time.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void hoistLoads(llvm::Function& kernel);

}  // namespace twofold::compiler
