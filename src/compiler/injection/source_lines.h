// Tells where in its source an OpenCL kernel's sites lie. Clang's line tables survive inlining and
// simplification, and are then kept in the form that lifted PTX has, so that no later pass meets
// debug information. Twofold's own instructions have no line.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// Removes the debug information of the kernel's module.
void keepSourceLines(llvm::Function& kernel);

}  // namespace twofold::compiler
