// The paper's experiment: faults of 1, 2 and 4 bits in each array, without guards and with them.
#pragma once

#include <array>

#include <twofold/campaign.h>

#include "kmeans/kmeans.h"

namespace twofold::kmeans {

inline constexpr std::array kWidths{1U, 2U, 4U};
inline constexpr std::array kGuardSets{GuardSet::Two, GuardSet::Five};

struct Experiment {
  const Points* points = nullptr;
  uint32_t clusters = 0;
  Stopping stopping;
  std::string device;
  /// For each array and width.
  uint64_t faults = 200;
  uint64_t seed = 1;
};

/// The same faults again, under one set of guards.
struct Guarded {
  /// An alarm, where the result had been wrong without guards.
  uint64_t caught = 0;
  /// A wrong result, and no alarm.
  uint64_t missed = 0;
  /// An alarm, where the result had been right.
  uint64_t harmlessAlarms = 0;
};

struct Cell {
  std::string array;
  size_t bytes = 0;
  unsigned bits = 0;
  /// Those that were activated.
  uint64_t faults = 0;
  /// Without guards, some bit of the centres or of the membership differed.
  uint64_t wrong = 0;
  /// As kGuardSets.
  std::array<Guarded, 2> guarded;
};

std::vector<Cell> runExperiment(const Experiment& experiment);

enum class Weighting : uint8_t {
  /// Every byte is as likely to be hit, as the paper assumes.
  ByBytes,
  /// Every array is.
  ByArray,
};

/// The share of wrong results that a set catches. Nothing, if there were none.
std::optional<double> coverage(const std::vector<Cell>& cells, size_t set, unsigned bits,
                               Weighting weighting);

/// Unguarded trials whose faults fall anywhere, as a record for `twofold report`.
std::string profileRecord(const Experiment& experiment, const std::vector<std::string>& command);

}  // namespace twofold::kmeans
