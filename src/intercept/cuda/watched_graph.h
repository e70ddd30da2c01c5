// Launches one executable graph under `twofold watch`. Most launches go to the driver as they are.
// One that is drawn runs step by step, and some of its kernels become samples.
//
// Its calls need the interceptor's lock, and may wait.
#pragma once

#include "intercept/cuda/graph_steps.h"

namespace twofold::cuda {

class WatchedGraph {
 public:
  /// With a reason, it must always run whole.
  WatchedGraph(Interceptor& state, ContextEntry& context, const std::vector<GraphStep>& steps,
               std::optional<Reason> whyWhole, bool hidesKernels);

  /// For each launch. Gives the steps that are to be sampled, if it is to run step by step.
  std::set<size_t> draw(Interceptor& state, const StreamPlace& place);
  /// Calls `launch`, and counts its kernels. One that is never drawn is timed here, now and then.
  CUresult runWhole(Interceptor& state, const StreamPlace& place, CUstream stream,
                    const std::function<CUresult()>& launch);
  /// Call after it has run step by step, with the time that this took on the host.
  void charge(Interceptor& state, const StreamPlace& place, double seconds);

 private:
  struct Node {
    size_t step = 0;
    std::shared_ptr<KernelInContext> kernel;
  };

  std::vector<Node> nodes_;
  std::vector<Journal::Tally> tallies_;
  bool mustRunWhole_ = false;
  uint64_t wholeLaunches_ = 0;
  size_t steps_ = 0;
  /// Of all its kernels, as known when it last ran step by step.
  std::optional<double> seconds_;
  uint64_t launchesBeforeDraw_ = 0;
};

}  // namespace twofold::cuda
