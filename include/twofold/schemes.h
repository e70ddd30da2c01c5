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
  /// Neighbouring lanes compare each store through local memory.
  IntraLds,
  /// The same through a lane shuffle.
  IntraPermute,
  /// Two groups compare each store through global memory.
  Inter,
  /// They compare a hash every so many stores, and at exit.
  InterFp,
  /// The cheapest of those that give Options::coverage, for each kernel.
  Automatic,
};

/// How Scheme::InterFp hashes the values that are stored.
enum class Hash : uint8_t {
  /// That of Scheme::Diverse.
  Default,
  Xor,
  Crc32,
};

/// What Scheme::Automatic must see.
enum class Coverage : uint8_t {
  Transient,
  /// Transient faults, before the wrong store reaches memory.
  BeforeCommit,
  /// Also the permanent faults of a unit.
  Permanent,
};

/// The scheme for the kernels whose names match. What it leaves open comes from Options.
struct KernelRule {
  /// With `*`, `?` and `[...]` as in a shell.
  std::string pattern;
  Scheme scheme = Scheme::Diverse;
  std::optional<Hash> hash;
  std::optional<uint32_t> fpEvery;
};

}  // namespace twofold
