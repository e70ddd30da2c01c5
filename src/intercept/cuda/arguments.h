// Finds the allocations behind the addresses that a launch hands to its kernel.
#pragma once

#include "intercept/cuda/launch.h"

namespace twofold::cuda {

/// As the manifest lists them, then all that the kernel could reach by following pointers. Throws
/// Unprotectable.
std::vector<LaunchArgument> argumentsOf(Interceptor& state, const ContextEntry& context,
                                        const LaunchCall& call, KernelInContext& kernel,
                                        const KernelManifest& manifest);

}  // namespace twofold::cuda
