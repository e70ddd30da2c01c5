// Seeded random plans, the same on every machine.
#pragma once

#include <array>

#include <twofold/schedule.h>

namespace twofold::bench {

enum class Family : uint8_t {
  /// One deadline for all streams, as in the paper.
  OneDeadline,
  /// Each stream has its own, up to its period.
  OwnDeadlines,
  /// Offsets, and deadlines of up to three periods, so that windows cross the hyperperiod's end.
  Spilling,
  /// The same on slower processors, with slack for re-execution. Many have no schedule.
  Crowded,
};

inline constexpr std::array kFamilyNames{"one-deadline", "own-deadlines", "spilling", "crowded"};

/// In whole milliseconds, with 6 to 16 items a hyperperiod and cycles of one or two.
schedule::Plan smallPlan(Family family, uint32_t seed);

/// Forty cameras with 1,000 items a hyperperiod, on four cores and in batches of 1 to 32.
schedule::Plan largePlan(uint32_t seed);

}  // namespace twofold::bench
