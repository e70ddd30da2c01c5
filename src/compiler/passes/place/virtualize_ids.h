// Rewrites the ids that depend on the grid in terms of the original grid, which the placement pass
// supplies. Local ids and the global offset stay: every launch keeps the original's.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void virtualizeIds(llvm::Function& kernel);

}  // namespace twofold::compiler
