// Describes a CUDA launch for the unchanged route. These need the interceptor's lock, and may wait.
#pragma once

#include "intercept/cuda/launch.h"

namespace twofold::cuda {

/// Such as 90 for compute capability 9.0.
uint32_t smOf(const CudaDevice& device);
/// It needs its module.
std::optional<std::string> ptxOf(const Api& api, const KernelInContext& kernel);

const std::shared_ptr<UnchangedKernel>& unchangedKernelOf(Interceptor& state, ContextEntry& context,
                                                          KernelInContext& kernel);
/// Nothing if its parameters are not valid.
std::optional<KernelCommand> commandFor(Interceptor& state, ContextEntry& context,
                                        KernelInContext& kernel, const LaunchCall& call);

}  // namespace twofold::cuda
