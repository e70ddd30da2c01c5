// Which slices must have run before which, because they share a line that one of them writes.
// Buffers are told apart by their numbers, so a buffer that is passed twice is seen as one.
#pragma once

#include <span>

#include "realtime/tiling/footprint.h"

namespace twofold::tiling {

/// A launch's slices run in their order, so this stands for all up to `slice`.
struct Dependency {
  uint32_t launch = 0;
  uint32_t slice = 0;
  bool readAfterWrite = false;
  bool writeAfterRead = false;
  bool writeAfterWrite = false;
};

/// For each slice of a launch. Those that follow from others may be left out.
using Dependencies = std::vector<std::vector<Dependency>>;

std::vector<Dependencies> findDependencies(std::span<const TracedLaunch> launches);

}  // namespace twofold::tiling
