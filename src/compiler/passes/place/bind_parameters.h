// Appends the parameters that the other passes asked for, and lists them in the manifest.
#pragma once

#include <llvm/IR/Function.h>

#include "manifest/manifest.h"

namespace twofold::compiler {

/// Replaces `kernel` by the function that it returns.
llvm::Function& bindParameters(llvm::Function& kernel, KernelManifest& manifest);

}  // namespace twofold::compiler
