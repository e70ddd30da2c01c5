#pragma once

#include <optional>
#include <string>
#include <vector>

#include <twofold/record.h>

namespace twofold {

/// All that is known about one `twofold run`.
struct RunOutcome {
  std::vector<std::string> command;
  std::string scheme;
  bool faultRequested = false;
  /// As a shell would give it. Nothing while the program runs.
  std::optional<int> programStatus;
  RunRecord record;
  std::string placement = "auto";
  /// As `--on-mismatch` takes it.
  std::string policy = "recover";
};

enum class RunVerdict : uint8_t { Running, Fault, NothingChecked, PartlyChecked, Checked };

struct DeviceTime {
  double protectedSeconds = 0;
  double unprotectedSeconds = 0;
};

/// Nothing, if no launch was timed.
std::optional<DeviceTime> deviceTimeOf(const RunRecord& record);

RunVerdict verdictOf(const RunOutcome& outcome);

/// What a fault could hit in both replicas alike.
std::vector<std::string> sharedByReplicas(const std::string& scheme);

}  // namespace twofold
