// Lets one block run a PTX kernel's body again and again, as the hardware would start fresh blocks:
// a warp whose lanes cooperate starts converged, and no asynchronous copy of one run lands in the
// next.
#pragma once

#include <llvm/IR/Function.h>

#include "manifest/request.h"

namespace twofold::compiler {

void makeRepeatable(llvm::Function& kernel, Wrapping wrapping);

}  // namespace twofold::compiler
