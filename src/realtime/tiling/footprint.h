// The lines that a launch touches. A launch is only ever cut across one axis of its grid, so the
// groups that no cut can part are kept together, as a slice.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace twofold::tiling {

struct LineRun {
  /// Of the launch's buffer arguments, counted from 0.
  uint16_t argument = 0;
  bool written = false;
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Footprint {
  /// The groups along the axis that is cut, and how many of them make a slice.
  uint32_t length = 0;
  uint32_t sliceLength = 1;
  /// Reads come before writes. A slice with very many runs has its shortest gaps filled in.
  std::vector<std::vector<LineRun>> slices;
  uint64_t bytes = 0;
};

struct TracedLaunch {
  std::shared_ptr<const Footprint> footprint;
  /// For each buffer argument, the buffer's number in the sequence.
  std::vector<uint32_t> buffers;
};

}  // namespace twofold::tiling
