// Ties the samplers of `twofold watch` to the lives of contexts and of the process. Outside a watch
// there are none. All calls need the context's lock, and may wait.
#pragma once

#include "intercept/opencl/interceptor.h"
#include "runtime/sampling/opencl/sampler.h"

namespace twofold::opencl {

/// Null once the process has begun to end.
std::shared_ptr<Sampler> samplerFor(const QueueEntry& queue);

void forEachSampler(const ContextEntry& context, void (Sampler::*step)());

}  // namespace twofold::opencl
