#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <twofold/record.h>
#include <twofold/schemes.h>

namespace twofold {

/// How the diverse schemes keep the replicas apart.
enum class Placement : uint8_t {
  /// Partitions on a CPU, or where there is no unit id; otherwise self-placement.
  Automatic,
  Self,
  Partition,
  /// Not apart at all: each chunk runs twice on one unit. A control for experiments.
  Same,
};

/// The hardware that stays whole on one side.
enum class Split : uint8_t {
  /// A TPC on NVIDIA, a core on a CPU, a unit elsewhere.
  Tpc,
  /// Only on CUDA. Implies self-placement.
  Gpc,
};

/// What happens when a launch fails its check.
enum class Policy : uint8_t {
  /// Diagnose it and run it again; stop if that cannot be trusted.
  Recover,
  Stop,
  /// Record it, and go on with the primary's result, which may be wrong.
  Continue,
};

struct Options {
  Scheme scheme = Scheme::Diverse;
  Placement placement = Placement::Automatic;
  /// A bit flip to plant, as `twofold run --fault` takes it. Empty for none.
  std::string fault;
  /// The most device memory that mirrors may take, in bytes.
  std::optional<uint64_t> mirrorLimit;
  Split split = Split::Tpc;
  Policy onMismatch = Policy::Recover;
  /// Saves what a launch updates in place, so that it can be recovered.
  bool checkpoint = false;
  /// A protected launch that takes longer is reported as hung, and ends the session.
  std::optional<std::chrono::milliseconds> deadline;
  /// Where bad units are remembered between runs. Empty for nowhere.
  std::string quarantineFile;
  /// Events are appended here as JSON Lines. Empty for nowhere.
  std::string logFile;
  /// Called once for each fault, after any recovery. It must not use the session.
  std::function<void(const FaultRecord&)> onFault;
  Hash hash = Hash::Default;
  /// Under Scheme::InterFp, the stores from one comparison to the next. At least 1.
  uint32_t fpEvery = 8;
  Coverage coverage = Coverage::Permanent;
  /// For each kernel, the first that matches replaces `scheme`.
  std::vector<KernelRule> rules;
  /// Checksums every buffer from its last write until it is used. Launches then block.
  bool guardAll = false;
  /// A folder of transformed kernels. Any other kernel is refused, and no compiler is needed.
  std::string bundle;
  /// Adds the kernels that `bundle` lacks to it, instead of refusing them.
  bool freeze = false;
};

}  // namespace twofold
