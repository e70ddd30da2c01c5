// Inline PTX is opaque, so it is refused, except for instructions that are known to touch no memory
// and to give the same result on every unit.
#pragma once

#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

/// Refuses other assembly, and marks the call as varying if it involves other lanes.
void admitInlinePtx(llvm::CallInst& call);

}  // namespace twofold::compiler
