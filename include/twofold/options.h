#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <twofold/record.h>

namespace twofold {

enum class Scheme : uint8_t {
  /// Replicas on disjoint units share their inputs and are compared by fingerprints.
  Diverse,
  /// Replicas on disjoint units have their own copy of every buffer, and the copies are compared.
  DiverseFull,
  /// The unchanged kernel runs twice, wherever the hardware puts it.
  Twice,
  None,
};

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
};

}  // namespace twofold
