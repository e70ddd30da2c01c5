#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twofold {

/// The sorted ids of the physical units that each replica used.
using ReplicaUnits = std::array<std::vector<uint32_t>, 2>;

/// The launches of one kernel that were protected, or that were not for one reason.
struct KernelRecord {
  std::string name;
  std::string scheme;
  std::string device;
  uint64_t launches = 0;
  std::optional<std::string> unprotectedReason;
  ReplicaUnits units;
  /// The device time of these launches, estimated from a sample of them. Only on CUDA.
  std::optional<double> seconds;
};

struct FaultRecord {
  /// "mismatch" if the replicas disagreed; "checker" if their agreement could not be shown.
  std::string kind;
  std::string kernel;
  /// Counts the launches of this kernel in its process, from 1.
  uint64_t launch = 0;
  /// The first and last of the groups that hold the first difference, counting x fastest.
  std::optional<std::array<uint32_t, 2>> groups;
  ReplicaUnits units;
  std::string description;
};

struct RunRecord {
  std::vector<KernelRecord> kernels;
  std::vector<FaultRecord> faults;
  uint64_t protectedLaunches = 0;
  uint64_t unprotectedLaunches = 0;
  uint64_t plantedFaults = 0;
  /// Problems that cost time but no protection, such as an unwritable cache.
  std::vector<std::string> notes;
};

}  // namespace twofold
