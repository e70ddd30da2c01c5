// Says what a replayed sample means for its kernel and its device, and records that. Its calls need
// the StateLock.
#pragma once

#include "runtime/config/watch_settings.h"
#include "runtime/sampling/alarm.h"
#include "runtime/sampling/cuda/examination.h"
#include "runtime/sampling/cuda/watched_kernel.h"

namespace twofold::cuda {

/// A sample whose launch has run.
struct TakenSample {
  /// Moves its launch to the tally of the reason.
  void countAsSkipped(const Reason& reason) const;

  Replayer::Stored stored;
  std::shared_ptr<WatchedKernel> kernel;
  /// Among the kernel's launches, from 0.
  uint64_t number = 0;
  HostClock::time_point start;
  /// Of the program's own launch.
  double seconds = 0;
  /// No other stream was at work meanwhile.
  bool wasAlone = false;
  /// Nor did another thread use its stream.
  bool hadOneThread = false;
};

class Judge {
 public:
  Judge(const DeviceInfo& device, const Options& options, const WatchSettings& settings,
        const Recorder& recorder, Units& units, FaultToPlant& fault)
      : device_(device),
        settings_(settings),
        units_(units),
        alarm_(options, recorder, units, fault) {}

  /// Before its replay. A fault of Options::fault hits replays, and never the job.
  void plantIfDue(TakenSample& sample);
  /// Counts it, unless it must be examined first.
  static bool isSettled(const TakenSample& sample);
  /// May wait. Throws FaultDetected if the job is to stop, and DriverError.
  void examineAndRecord(Replayer& replayer, TakenSample& sample);

 private:
  void report(Replayer& replayer, const TakenSample& sample, const Explanation& found);
  std::string saveCase(Replayer& replayer, const TakenSample& sample, const Fault& fault);

  const DeviceInfo& device_;
  const WatchSettings& settings_;
  Units& units_;
  Alarm alarm_;
  uint32_t savedCases_ = 0;
};

}  // namespace twofold::cuda
