// How much of a program's work was compared, in all and on each device.
#pragma once

#include <map>

#include "report/run_outcome.h"

namespace twofold {

/// Sums over some of a record's kernels.
struct WorkTotals {
  uint64_t launches = 0;
  uint64_t protectedLaunches = 0;
  Sampling sampling;
  /// Device time, which is 0 if no launch was timed.
  double seconds = 0;
  double protectedSeconds = 0;
  /// A kernel's time counts here by the share of its draws that became samples.
  double sampleableSeconds = 0;
  /// Of the kernels of which no launch was drawn, so that nobody knows whether one can be sampled.
  double undrawnSeconds = 0;
  /// By the kernel's name, since its skipped launches have entries of their own, without a time.
  std::map<std::string, std::pair<uint64_t, bool>> launchesAndWhetherTimed;

  void add(const KernelRecord& kernel);

  /// Launches that were sampled, or protected.
  uint64_t compared() const { return sampling.samples + protectedLaunches; }
  /// Those of them that did not differ for an unknown reason.
  uint64_t conclusive() const { return compared() - std::min(compared(), sampling.unexplained); }
  /// Whether `seconds` stands for nearly all launches. OpenCL kernels are timed only by samples.
  bool hasTime() const;
  /// Of the device time, or without that of the launches.
  double comparedShare() const;
  /// Of the device time outside `undrawnSeconds`. Nothing, if there is none or it is unknown.
  std::optional<double> sampleableShare() const;
  /// The share of wrong launches at which all comparisons agree one time in twenty: three over
  /// their number. Nothing, if they are too few to bound it.
  std::optional<double> missedErrorRate() const;
};

struct DeviceTotals {
  DeviceRecord device;
  WorkTotals work;
};

WorkTotals totalsOf(const RunRecord& record);

/// A GPU that was used through two APIs has one entry. A device that only a fault names has one
/// too.
std::vector<DeviceTotals> totalsByDevice(const RunRecord& record);

/// Whether that name and UUID mean this device. Only without a UUID does the name count.
bool isSameDevice(const DeviceRecord& device, const std::string& name, const std::string& uuid);

/// What sampling added on the device where it added most, as a share of the elapsed time.
std::optional<double> overheadOf(const RunOutcome& outcome);

/// Whether the entry holds the launches that a watch would sample if it drew them.
bool isNotSampled(const KernelRecord& kernel);

}  // namespace twofold
