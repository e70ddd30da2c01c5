// Copying a structure of three bytes can become a load or store of an i24. OpenCL C has no such
// type, and a wider access would touch the neighbours, so this goes byte by byte.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void splitOddAccesses(llvm::Function& kernel);

}  // namespace twofold::compiler
