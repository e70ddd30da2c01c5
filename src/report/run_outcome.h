#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <twofold/record.h>

#include "support/origin.h"

namespace twofold {

struct FaultCounts {
  uint64_t detected = 0;
  uint64_t recovered = 0;
};

struct WatchLimits {
  /// A share of the program's time.
  double budget = 0;
  uint64_t scratchBytes = 0;
};

/// All that is known about one `twofold run` or `twofold watch`.
struct RunOutcome {
  std::vector<std::string> command;
  std::string scheme;
  bool faultRequested = false;
  /// As a shell would give it. Nothing while the program runs.
  std::optional<int> programStatus;
  RunRecord record;
  std::string placement = "auto";
  /// As `--on-mismatch` takes it. Empty if a record does not say.
  std::string policy = "recover";
  /// Those that a record counts without listing them.
  FaultCounts unlistedFaults;
  Origin origin;
  /// Set if, and only if, it is a watch.
  std::optional<WatchLimits> watch;
  /// From the program's start to its end, or to when the record was written.
  std::optional<double> elapsedSeconds;
  /// The program wrote it of itself, so its exit status is not known, and is given as 0.
  bool isOwnRecord = false;
};

enum class RunVerdict : uint8_t {
  Running,
  Fault,
  Stopped,
  NothingChecked,
  Sampled,
  PartlyChecked,
  Checked
};

struct DeviceTime {
  double protectedSeconds = 0;
  double unprotectedSeconds = 0;
};

/// Nothing, if no launch was timed.
std::optional<DeviceTime> deviceTimeOf(const RunRecord& record);

/// The unprotected launches that the user accepts as such.
uint64_t acceptedLaunchesOf(const RunRecord& record);

FaultCounts faultCountsOf(const RunOutcome& outcome);

/// Those not recovered first, then those that name a unit; otherwise in their order.
std::vector<const FaultRecord*> faultsByGravity(const RunRecord& record);

/// Of the process with that id.
std::optional<uint64_t> rankOf(const RunRecord& record, uint32_t process);

/// The device's name, and its UUID too if the run used another of that name.
std::string labelOfDevice(const RunRecord& record, const std::string& name,
                          const std::string& uuid);

/// The sorted units that were quarantined, by the label of their device.
std::map<std::string, std::vector<uint32_t>> quarantinedUnitsOf(const RunRecord& record);

/// The sorted units that faults were traced to, by the label of their device.
std::map<std::string, std::vector<uint32_t>> badUnitsOf(const RunRecord& record);

/// Recovered faults do not change it.
RunVerdict verdictOf(const RunOutcome& outcome);
/// Whether it has faults that were not recovered, checked blocks caught them all, and no
/// process was ended.
bool raisedAllFaults(const RunOutcome& outcome);
/// Whether Twofold ended the program, so that its status is not its own.
bool wasStopped(const RunOutcome& outcome);

/// The verdict as a record spells it.
std::string verdictNameOf(const RunOutcome& outcome);

/// What a fault could hit in both replicas alike.
std::vector<std::string> sharedByReplicas(const std::string& scheme, const std::string& placement);
/// A campaign's scheme has its parameters behind the name.
std::string schemeNameIn(const std::string& described);

}  // namespace twofold
