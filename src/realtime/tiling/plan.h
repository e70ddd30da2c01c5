// A plan deals the groups of a cluster's launches out to strips. The strips run one after another,
// and each takes its part of every launch, in the order of the launches. So a group may depend on
// anything in an earlier or the same launch that lies in an earlier or the same strip.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace twofold::tiling {

inline constexpr uint32_t kMostQueues = 8;

/// A sub-launch: the groups from the end of the one before it, along the axis that is cut.
struct Piece {
  uint32_t strip = 0;
  uint32_t end = 0;
};

struct Cluster {
  size_t first = 0;
  uint32_t queues = 1;
  /// For each launch from `first` on, with rising strips.
  std::vector<std::vector<Piece>> pieces;

  size_t end() const { return first + pieces.size(); }
  size_t subLaunches() const {
    size_t count = 0;
    for (const std::vector<Piece>& launch : pieces) count += launch.size();
    return count;
  }
};

/// In order. The launches between them run whole.
using Plan = std::vector<Cluster>;

}  // namespace twofold::tiling
