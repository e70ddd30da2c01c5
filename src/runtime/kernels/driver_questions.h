// A program's source means what the driver's compiler takes it to mean. Twofold's compiler reports
// each macro and feature test on which its own reading relied, a small kernel puts those questions
// to the driver, and the two take turns until none is left.
#pragma once

#include <functional>

#include "device/device.h"
#include "manifest/request.h"
#include "runtime/kernels/cache.h"

namespace twofold {

using CompileFunction = std::function<CompileResult(const CompileRequest&)>;

/// Blocks, on a queue of its own, unless the answers are cached. Throws Error, with a reason for
/// users, if the driver's reading cannot be established.
CompileResult compileAsDriverWould(Device& device, const Cache& cache, CompileRequest request,
                                   const CompileFunction& compile);

}  // namespace twofold
