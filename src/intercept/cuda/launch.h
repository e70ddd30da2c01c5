// One launch: protected where that is possible, otherwise run unchanged and listed.
#pragma once

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {

struct LaunchCall {
  CUfunction kernel = nullptr;
  Extent blocks{};
  Extent threads{};
  size_t sharedBytes = 0;
  /// Never null: see Next::stream.
  CUstream stream = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;
  /// Set if the way in which it is launched rules protection out.
  const char* obstacle = nullptr;
};

CUresult launch(const LaunchCall& call, const std::function<CUresult()>& runUnchanged);

/// Why no launch of the kernel in that context can be protected, or nothing.
std::string whyUnprotectable(Interceptor& state, ContextEntry& context, CUfunction kernel);
/// The obstacle, or that the bundle lacks the kernel's source, which refuses the launch.
std::string reasonFor(const char* obstacle, Interceptor& state, ContextEntry& context,
                      CUfunction kernel);

/// The name under which a kernel is listed.
const std::string& nameOf(KernelEntry& kernel);

/// Runs work that may touch any memory, and counts it in each of the tallies. `number` counts its
/// earlier runs.
CUresult runUnprotected(Interceptor& state, const StreamPlace& place, uint64_t number,
                        const std::function<std::vector<Journal::Tally>()>& tallies,
                        const std::function<CUresult()>& run);

}  // namespace twofold::cuda
