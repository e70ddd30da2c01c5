// Decides which units were right in one launch, in which all groups did the same work.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

namespace twofold::screen {

struct GroupResult {
  /// Nothing if the group moved, or its unit is unknown.
  std::optional<uint32_t> unit;
  uint64_t digest = 0;
};

struct UnitTally {
  uint64_t groups = 0;
  uint64_t wrong = 0;
};

struct Judgement {
  /// The groups that could be judged.
  std::map<uint32_t, UnitTally> units;
  /// Something was wrong for which no unit can be blamed.
  bool unexplained = false;
};

/// The right digest is the known answer, or without one that of most units. If most units agree
/// against the known answer, the host or the compiler may as well be wrong, and none is blamed.
/// Nor is one without `blamesUnits`, which is for work that tests what the units share.
Judgement judge(std::span<const GroupResult> groups, std::optional<uint64_t> knownAnswer,
                bool blamesUnits = true);

}  // namespace twofold::screen
