// How a grid is cut into groups and chunks.
#pragma once

#include "device/group_size.h"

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

/// The shape of the mail of paired groups: see control_block.h.
struct MailPlan {
  /// One for each pair.
  uint32_t mailboxes = 0;
  uint32_t firstMailbox = 0;
  /// 0 if there is none.
  size_t bytes = 0;
  uint32_t patience = 0;
};

/// What no kernel with groups of that size exceeds on the whole device.
size_t mostResidentGroups(size_t groupSize, const DeviceInfo& device);
Chunking chunkForSelfPlacement(const Extent& groups, size_t groupSize, const DeviceInfo& device,
                               bool isBrief = false);
/// Cuts the groups that are started down to whole pairs that stay resident.
MailPlan planMail(Chunking& chunking, size_t cellsPerMessageOfGroup,
                  std::optional<size_t> groupsPerUnit, const DeviceInfo& device);
/// Chunks are a power of two long.
Chunking chunkForGrid(const Extent& groups);

}  // namespace twofold
