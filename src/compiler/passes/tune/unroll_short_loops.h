// Unrolls the loops of a small kernel, as the driver will, if that leaves it without any. The
// passes that tune loads then see each of them.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// Leaves much for `simplify`.
void unrollShortLoops(llvm::Function& kernel);

/// See KernelManifest::isBrief.
bool isBrief(const llvm::Function& kernel);

}  // namespace twofold::compiler
