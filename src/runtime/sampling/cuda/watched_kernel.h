// What samples have shown of one kernel. The StateLock guards it.
#pragma once

#include "runtime/unchanged/launch_timer.h"
#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {

struct WatchedKernel {
  /// Its first launches may have waited for its code, so recent samples say more than its mean.
  std::optional<double> usualSeconds() const {
    return recentSeconds ? recentSeconds : tally.meanSeconds();
  }
  void noteDuration(uint64_t launch, double seconds) {
    tally.addTiming(static_cast<uint64_t>(seconds * 1e9), LaunchTimer::weightOf(launch));
    recentSeconds = (3 * recentSeconds.value_or(seconds) + seconds) / 4;
  }

  std::shared_ptr<ProgramKernel> code;
  /// Of the launches that were not skipped for a reason.
  Journal::Tally tally;
  /// The module that a saved case needs. Null if Twofold does not have it, or it is not enough.
  std::function<std::string()> image;

  std::optional<double> recentSeconds;
  /// The number of the launch that is drawn next.
  uint64_t nextDraw = 0;
  /// Set once no launch of it can be sampled.
  std::optional<Reason> whyNot;
  bool codeWasRead = false;
  uint64_t agreeingSamples = 0;
  /// After the first, its samples take whole allocations.
  uint32_t unfaithfulSamples = 0;
  /// Samples that differed only where another stream may have written.
  uint64_t disturbedSamples = 0;
};

}  // namespace twofold::cuda
