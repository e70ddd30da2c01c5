// Says what a replayed sample means for its kernel and its device, and records that. Its calls need
// the StateLock.
#pragma once

#include "runtime/config/watch_settings.h"
#include "runtime/sampling/opencl/examination.h"

namespace twofold::opencl {

/// What samples have shown of one kernel.
struct WatchedKernel {
  /// Of the launches that were not skipped for a reason.
  Journal::Tally tally;
  uint64_t launchesBeforeDraw = 0;
  /// Set once no launch of it can be sampled.
  std::optional<Reason> whyNot;
  /// Its rewritten form rounds otherwise, so first replays take it as the program built it.
  bool replaysUnchanged = false;
  uint64_t agreeingSamples = 0;
  uint32_t unfaithfulSamples = 0;
  /// Samples that differed while other commands may have written their buffers.
  uint64_t disturbedSamples = 0;
};

/// A sample whose launch has run.
struct TakenSample : Replayer::Subject {
  /// Moves its launch to the tally of the reason.
  void countAsSkipped(const Reason& reason) const;

  std::shared_ptr<WatchedKernel> watched;
  /// Among the launches of kernels of its name, from 1.
  uint64_t number = 0;
  HostClock::time_point start;
  /// Of the program's own launch where its queue profiles, and otherwise of the replay.
  double seconds = 0;
  /// No other command can have changed its buffers meanwhile.
  bool wasAlone = false;
};

class Judge {
 public:
  Judge(const DeviceInfo& device, const WatchSettings& settings, const Alarm& alarm)
      : device_(device), settings_(settings), alarm_(alarm) {}

  /// Before its replay. A fault of Options::fault hits replays, and never the job.
  void plantIfDue(const Replayer& replayer, TakenSample& sample);
  /// Waits if the digests differ. Throws FaultDetected if the job is to stop, and DriverError.
  void record(Replayer& replayer, TakenSample& sample, const Replayer::FirstReplay& replay);

 private:
  void recordMismatch(const TakenSample& sample, const Explanation& found);
  void report(const TakenSample& sample, const Explanation& found);

  const DeviceInfo& device_;
  const WatchSettings& settings_;
  Alarm alarm_;
};

}  // namespace twofold::opencl
