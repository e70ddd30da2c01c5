// Work of which Twofold knows neither the stream nor the device.
#pragma once

#include "intercept/cuda/interceptor.h"
#include "intercept/interposer.h"

namespace twofold::cuda {

/// Collects every verdict and makes every mirror stale. Then it calls `enqueue`, during which no
/// mirror is refreshed. May wait.
void withAllMemoryInReach(Interceptor& state, const std::function<void()>& enqueue);

/// For a launch that has no StreamPlace. If it runs, and is not captured, the record has a gap.
CUresult runWithoutPlace(Interceptor& state, CUstream stream, const std::function<CUresult()>& run);

/// An Interposer for a function that Twofold does not know. It lists each call.
void runUnseenWork(const InterposedCall& call);

}  // namespace twofold::cuda
