// The assembler fuses an unrounded PTX product with its sum only if no branch lies between them,
// and passes put branches around writes and warp operations. This moves each product down to its
// first use in the same block, so that it rounds as it did in the original.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void sinkProducts(llvm::Function& kernel);

}  // namespace twofold::compiler
