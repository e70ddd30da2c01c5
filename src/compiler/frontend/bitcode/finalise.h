// Turns the bitcode of an offloaded kernel into PTX for one device and one group size.
//
// This is the only place where Twofold runs LLVM's optimiser and code generator: plain C++ comes
// unoptimised and without address spaces. The PTX is then protected like nvcc's.
#pragma once

#include "manifest/request.h"

namespace twofold::compiler {

/// The kernel is named `request.kernel`, and has one parameter. Its manifest lists that, then each
/// captured pointer that it uses. It says whether the kernel finds further pointers anywhere else,
/// and has a refusal that holds if the kernel can reach the host's memory.
CompileResult finalise(const CompileRequest& request);

}  // namespace twofold::compiler
