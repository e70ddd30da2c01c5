// How a grid is cut into groups and chunks.
#pragma once

#include "runtime/device.h"

namespace twofold {

inline constexpr size_t kMaxGridChunks = 256;

struct Chunking {
  /// Of the original grid.
  Extent groups{};
  uint32_t groupsPerChunk = 1;
  uint32_t chunks = 0;
  /// How many groups a self-placed launch starts.
  size_t residentGroups = 0;
};

/// For a kernel whose results do not depend on it.
Extent chooseGroupSize(const Extent& global, const DeviceInfo& device);

Chunking chunkForSelfPlacement(const Extent& groups, size_t groupSize, const DeviceInfo& device);
/// Chunks are a power of two long.
Chunking chunkForGrid(const Extent& groups);

}  // namespace twofold
