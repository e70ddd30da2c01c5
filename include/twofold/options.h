#pragma once

#include <cstdint>
#include <optional>
#include <string>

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
};

/// The hardware that stays whole on one side.
enum class Split : uint8_t {
  /// A TPC on NVIDIA, a core on a CPU, a unit elsewhere.
  Tpc,
  /// Only on CUDA. Implies self-placement.
  Gpc,
};

struct Options {
  Scheme scheme = Scheme::Diverse;
  Placement placement = Placement::Automatic;
  /// A bit flip to plant, as `twofold run --fault` takes it. Empty for none.
  std::string fault;
  /// The most device memory that mirrors may take, in bytes.
  std::optional<uint64_t> mirrorLimit;
  Split split = Split::Tpc;
};

}  // namespace twofold
