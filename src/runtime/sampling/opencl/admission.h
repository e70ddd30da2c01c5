// Which OpenCL kernels can run a second time without harm, as Twofold's compiler reads their
// source.
#pragma once

#include "runtime/kernels/rewritten_kernel.h"

namespace twofold::opencl {

/// Throws Unprotectable if no launch of the kernel can be replayed. May wait for the compiler.
const KernelManifest& admitToSampling(ProgramKernel& kernel, const DeviceInfo& device);

/// Whether it may poll a buffer that it only reads. On a copy it would then wait for ever.
bool mayPoll(const RewrittenKernel& kernel);

}  // namespace twofold::opencl
