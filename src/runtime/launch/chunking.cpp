#include "runtime/launch/chunking.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "device/clock.h"
#include "manifest/control_block.h"
#include "support/arithmetic.h"

namespace twofold {
namespace {

// Bounds the records at 1 MiB.
constexpr size_t kMaxChunks = 16384;
constexpr size_t kMaxGroupsPerUnit = 32;

Chunking cut(const Extent& groups, size_t groupsPerChunk) {
  return {groups, static_cast<uint32_t>(groupsPerChunk),
          static_cast<uint32_t>(divideRoundingUp(volume(groups), groupsPerChunk))};
}

// A ticket costs about as much as a brief group, so those want many to a ticket. But a resident
// group that draws few tickets leaves its unit idle at the end, unless many others share that.
size_t groupsPerTicket(size_t total, size_t groupSize, const DeviceInfo& device, bool isBrief) {
  constexpr size_t kSmallGroup = 128;
  const double share =
      2.0 * static_cast<double>(total) / static_cast<double>(mostResidentGroups(groupSize, device));
  if (device.isCpu) return static_cast<size_t>(share / 18);
  double groups = std::round(share / (groupSize <= kSmallGroup ? 4 : 18));
  if (isBrief && share > 1)
    groups = std::max(groups, 1 + std::ceil(std::max(std::sqrt(share), share / 8)));
  const size_t size = std::min(static_cast<size_t>(groups), total / device.units);
  // Chunks that start a power of two apart meet in the same banks of memory.
  return size < 16 ? size : size | 1;
}

}  // namespace

size_t mostResidentGroups(size_t groupSize, const DeviceInfo& device) {
  // A CPU's threads take groups in batches; with one each, the first awake would take them all.
  if (device.isCpu) return kMaxGroupsPerUnit * device.units;
  return std::clamp<size_t>(device.residentItems / groupSize, 1, kMaxGroupsPerUnit) * device.units;
}

Chunking chunkForSelfPlacement(const Extent& groups, size_t groupSize, const DeviceInfo& device,
                               bool isBrief) {
  const size_t resident = mostResidentGroups(groupSize, device);
  const size_t total = volume(groups);
  Chunking chunking = cut(groups, std::max(divideRoundingUp(total, kMaxChunks),
                                           groupsPerTicket(total, groupSize, device, isBrief)));
  // The same number on every unit, and enough for both sides.
  const size_t needed = divideRoundingUp<size_t>(size_t{2} * chunking.chunks, device.units);
  chunking.residentGroups = device.isCpu ? resident : std::min(resident, needed * device.units);
  return chunking;
}

MailPlan planMail(Chunking& chunking, size_t cellsPerMessageOfGroup,
                  std::optional<size_t> groupsPerUnit, const DeviceInfo& device) {
  // So that mailboxes start on a line of the cache.
  constexpr uint32_t kLineCells = 16;
  // A twin on a GPU may be a whole chunk behind. On a CPU it may have no core for long.
  const uint32_t patienceInMicroseconds = device.isCpu ? 10'000 : 100'000;
  if (device.isCpu) groupsPerUnit = 1;
  size_t groups = chunking.residentGroups;
  if (groupsPerUnit) groups = std::min(groups, *groupsPerUnit * device.units);
  const size_t pairs = std::clamp<size_t>(groups / 2, 1, chunking.chunks);
  // A CPU's threads take groups in batches, and those that find no mailbox leave at once.
  if (!device.isCpu) chunking.residentGroups = 2 * pairs;
  const uint32_t first =
      divideRoundingUp<uint32_t>(layout::kFirstChunkCell + chunking.chunks, kLineCells) *
      kLineCells;
  return {static_cast<uint32_t>(pairs), first,
          sizeof(uint64_t) * (first + pairs * layout::kMailboxDepth * cellsPerMessageOfGroup),
          patienceInMicroseconds * clockTicksPerMicrosecond(device)};
}

Chunking chunkForGrid(const Extent& groups) {
  return cut(groups, std::bit_ceil(divideRoundingUp(volume(groups), kMaxGridChunks)));
}

}  // namespace twofold
