#include "runtime/launch/mirror_use.h"

#include <algorithm>

#include "manifest/control_block.h"

namespace twofold {
namespace {

// Copying a short gap is cheaper than a further launch.
std::vector<ByteRange> joinNeighbours(const std::vector<ByteRange>& parts) {
  constexpr size_t kLongestGap = size_t{4} << 20;
  std::vector<ByteRange> joined;
  for (const ByteRange& part : parts) {
    if (joined.empty() || part.offset - joined.back().end() > kLongestGap) {
      joined.push_back(part);
    } else {
      joined.back().size = part.end() - joined.back().offset;
    }
  }
  return joined;
}

std::vector<ByteRange> refreshesOf(const Region& region) {
  std::vector<ByteRange> refreshes = joinNeighbours(region.allocation->staleParts(region.range));
  for (ByteRange& part : refreshes) {
    // From the start of a block, which copies faster.
    const size_t begin =
        (part.offset - region.range.offset) / layout::kBlockBytes * layout::kBlockBytes;
    part = {begin, part.end() - region.range.offset - begin};
  }
  return refreshes;
}

}  // namespace

void distrustHostMemory(const LaunchPlan& plan, bool always) {
  for (const PlannedArgument& argument : plan.arguments) {
    Allocation* allocation = argument.region.allocation.get();
    if (!allocation) continue;
    const ByteRange all{0, allocation->size()};
    if (allocation->hostVisible() && !allocation->hasPendingLaunch())
      allocation->noteForeignWrite(all, Allocation::Writer::Transfer);
    if (always && argument.mirrored) allocation->markStale(all);
  }
}

void attachMirrors(LaunchPlan& plan, const Mirrors& mirrors) {
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    PlannedArgument& argument = plan.arguments[index];
    if (!argument.mirrored) {
      argument.twin = argument.value;
      continue;
    }
    const Region& region = argument.region;
    if (!region.allocation->hasMirror()) mirrors.create(*region.allocation);
    std::shared_ptr<Memory> mirror = region.allocation->mirrorOf(region.range);
    const size_t offset = argument.offsetInRegion();
    argument.twin = offset == 0 ? mirror : mirror->view(offset, 0);
    argument.mirror = std::move(mirror);
    argument.refreshes = refreshesOf(region);
    const auto refreshesIt = [&](const PlannedArgument& earlier) {
      return earlier.mirrored && earlier.region.allocation == region.allocation &&
             earlier.region.range == region.range;
    };
    if (!argument.refreshes.empty() &&
        std::ranges::any_of(std::span(plan.arguments).first(index), refreshesIt))
      argument.refreshes.clear();
  }
}

void noteUses(const LaunchPlan& plan, const std::shared_ptr<MemoryUser>& user, uint64_t epoch) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region) continue;
    Allocation& allocation = *argument.region.allocation;
    if (argument.written) allocation.noteWrite(argument.region.range, Allocation::Writer::Kernel);
    if (!user) continue;
    Allocation::Use& use = allocation.useBy(user);
    use.lastLaunch = epoch;
    if (argument.isModified()) use.lastWritingLaunch = epoch;
    if (argument.mirrored) allocation.markFresh(argument.region.range);
  }
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.leavesMirrorStale) argument.region.allocation->markStale(argument.region.range);
  }
}

void distrustUses(const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.mirrored || argument.witness)
      argument.region.allocation->noteForeignWrite(argument.region.range,
                                                   Allocation::Writer::Kernel);
  }
}

}  // namespace twofold
