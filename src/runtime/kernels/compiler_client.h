// Runs twofold-compile. It is a separate process because the user's may hold another LLVM, and
// must outlive a crash of ours.
#pragma once

#include "manifest/request.h"
#include "runtime/kernels/cache.h"

namespace twofold {

/// Throws Error, with a reason for users, if the compiler is missing, crashes or times out.
CompileResult runCompiler(const CompileRequest& request);
CompileResult compileCached(const CompileRequest& request, const Cache& cache);

/// The line of a compiler's log that says most.
std::string firstError(const std::string& log);

}  // namespace twofold
