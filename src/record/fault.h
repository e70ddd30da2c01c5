// A fault as the runtime handles it. The public FaultRecord spells the same in words.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <twofold/record.h>

#include "device/device.h"

namespace twofold {

enum class FaultKind : uint8_t {
  /// The replicas disagreed.
  Mismatch,
  /// Their agreement could not be shown.
  Checker,
  Deadline,
  /// A buffer changed without a write.
  Guard,
};

enum class Diagnosis : uint8_t { Transient, Permanent, Unexplained };

/// What showed that an input of a recovered launch was intact.
enum class Evidence : uint8_t {
  /// A second copy of it, which agreed with the first.
  Duplicate,
  /// A copy that was saved before the launch.
  Checkpoint,
  /// Checksums from before the launch.
  Baseline,
  /// The memory corrects its errors, and no store went to a wrong address.
  Ecc,
  /// The run that was kept loaded the same values as the first, and no store went astray.
  Loads,
};

struct Fault {
  FaultKind kind = FaultKind::Mismatch;
  std::string kernel;
  uint64_t launch = 0;
  std::optional<std::array<uint32_t, 2>> groups;
  ReplicaUnits units;
  std::string description;
  std::optional<Diagnosis> diagnosis;
  std::vector<uint32_t> quarantined;
  std::string resolution;
  double secondsToVerdict = 0;
  /// Set if, and only if, it was recovered.
  std::optional<double> secondsToRecovery;
  /// Of a recovered launch. Empty if it reads no memory.
  std::set<Evidence> evidence;
  /// The units that it was traced to. If it is empty, those are the quarantined ones.
  std::vector<uint32_t> badUnits;
  /// A checked block of the program has caught it.
  bool raised = false;
};

const char* nameOf(FaultKind kind);
const char* nameOf(Diagnosis diagnosis);
const char* nameOf(Evidence evidence);

FaultRecord toRecord(const Fault& fault, const DeviceInfo& device);

}  // namespace twofold
