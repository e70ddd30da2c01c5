// Turns OpenCL's built-ins into what the passes understand: ids and barriers become primitives,
// and every built-in that touches memory becomes loads and stores or is annotated.
//
// Assumes a flattened kernel. Refuses built-ins that the replicas could not agree on.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void lowerOpenClBuiltins(llvm::Function& kernel);

}  // namespace twofold::compiler
