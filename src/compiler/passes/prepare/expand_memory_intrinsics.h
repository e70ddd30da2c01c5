// Turns memcpy and memset, which structure assignments become, into loads and stores that the
// other passes can see.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void expandMemoryIntrinsics(llvm::Function& kernel);

}  // namespace twofold::compiler
