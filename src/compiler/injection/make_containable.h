// Removes from a finished kernel what a fault could turn into harm that no guard can stop, and
// refuses a kernel that cannot do without it.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void makeContainable(llvm::Function& kernel);

}  // namespace twofold::compiler
