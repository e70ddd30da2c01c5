// Keeps PoCL from two mistakes to which placement would expose a correct kernel, since it lets the
// kernel skip all its barriers.
//
// For each barrier that may be skipped, PoCL walks back to a block that holds nothing but a
// barrier, and adds one of its own in the next block. After `barrier(); if (known_earlier)` that is
// one side of a branch, which all work-items then take. So each barrier is written twice; PoCL
// later merges the pairs.
//
// Its optimiser also copies the branches that follow a loop with barriers onto the path around the
// loop, and the work-items then part on the way to two different barriers. A barrier at the loop's
// exit cannot be copied, and so prevents that.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void padBarriers(llvm::Function& kernel);

}  // namespace twofold::compiler
