// The device memory through which the host and a kernel with injected faults talk.
//
// A *strand* is a stretch of one group's work that has the same number in every run: a group of a
// plain grid from its start (an even number, odd in the shadow), or a self-placed chunk up to the
// next one (an odd number).
#pragma once

#include <array>
#include <cstdint>

#include "manifest/manifest.h"

namespace twofold {

/// Why a kernel stopped itself. The higher wins, since a lost work-item can make others loop.
enum class Stop : uint8_t { None, LoopBudget, WildAddress };

/// The bits of Parameter::InjectionMode.
inline constexpr uint32_t kArmed = 1;
inline constexpr uint32_t kShadowGrid = 2;
inline constexpr uint32_t kSurveying = 4;

inline constexpr uint32_t kWarpLanes = 32;

/// How many ranges a kernel that follows pointers takes beyond those of its parameters.
inline constexpr uint32_t kRangesInReach = 32;

/// A value that is hit becomes (value & keep) ^ flip.
struct Corruption {
  uint64_t keep = ~uint64_t{0};
  uint64_t flip = 0;
};

/// The widths that have a Corruption each.
inline constexpr std::array<unsigned, 5> kCorruptedWidths{1, 8, 16, 32, 64};
inline constexpr size_t kWordCorruption = 3;

/// What the device writes.
struct InjectionStatus {
  /// Not 0 once the fault has fired. For a transient fault, its site plus one.
  uint32_t fired = 0;
  uint32_t firedUnit = 0;
  uint32_t stop = 0;
  /// While surveying: the most loop iterations of any work-item in one strand.
  uint32_t mostTurns = 0;
  /// When the launch began, inverted so that atomic max finds it; and, while surveying, ended.
  uint32_t firstClock = 0;
  uint32_t lastClock = 0;
};

struct InjectionBlock {
  InjectionStatus status;
  std::array<Corruption, kCorruptedWidths.size()> corruptions;
  /// Loop iterations that a work-item may make in one strand.
  uint32_t budget = kAnywhere;

  // A transient fault hits the `ordinal`th site that these work-items execute in the strand. A
  // fault in memory hits a word of Parameter::InjectionTable when the strand starts.
  uint32_t strand = kAnywhere;
  uint32_t firstItem = 0;
  uint32_t items = 0;
  uint32_t ordinal = 0;
  uint32_t word = 0;

  // A stuck bit. With a length of 0 there is no window; otherwise it counts from firstClock.
  uint32_t unit = kAnywhere;
  uint32_t lane = kAnywhere;
  uint32_t siteKind = 0;
  uint32_t windowBegin = 0;
  uint32_t windowLength = 0;

  // While surveying, each strand that leaves `phase` when divided by `stride` gets a row of the
  // table, with the number of sites that each of its work-items executed.
  uint32_t stride = 1;
  uint32_t phase = 0;
  uint32_t rows = 0;
};

}  // namespace twofold
