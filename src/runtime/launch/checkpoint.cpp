#include "runtime/launch/checkpoint.h"

namespace twofold {
namespace {

void restore(Queue& queue, const Region& region, size_t replica, const DeviceArgument& to) {
  queue.copy(*region.allocation->checkpoints.at(replica), region.range.offset, memoryOf(to), 0,
             region.range.size);
}

}  // namespace

void saveCheckpoint(Queue& queue, const Mirrors& mirrors, const LaunchPlan& plan) {
  const auto save = [&](const Region& region, size_t replica, const DeviceArgument& from,
                        ByteRange part) {
    queue.copy(memoryOf(from), part.offset, mirrors.checkpointOf(*region.allocation, replica),
               region.range.offset + part.offset, part.size);
  };
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.written) continue;
    if (argument.isSharedWithHost)
      throw Unprotectable(ReasonCode::UnsupportedMemory, "the host may be using the rest of it");
    const ByteRange all{0, argument.region.range.size};
    save(argument.region, 0, argument.regionMemory(), all);
    if (argument.mirrored) save(argument.region, 1, argument.mirror, all);
  }
  // Of any argument, since an alias may hold the refresh of a written one.
  for (const PlannedArgument& argument : plan.arguments) {
    for (const ByteRange& stale : argument.refreshes) {
      if (argument.region.allocation->checkpoints[1])
        save(argument.region, 1, argument.regionMemory(), stale);
    }
  }
}

void restoreOriginals(Queue& queue, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (plan.checkpointed && argument.written)
      restore(queue, argument.region, 0, argument.regionMemory());
  }
}

// A mirror is never made anew from a checkpointed or unwritten original: it is the evidence if that
// was damaged.
void restoreMirrors(Queue& queue, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!plan.inPlace || !argument.written || !argument.mirrored) continue;
    if (plan.checkpointed) {
      restore(queue, argument.region, 1, argument.mirror);
    } else {
      copyToMirror(queue, argument);
    }
  }
}

void copyToMirror(Queue& queue, const PlannedArgument& argument) {
  queue.copy(memoryOf(argument.regionMemory()), 0, memoryOf(argument.mirror), 0,
             argument.region.range.size);
}

}  // namespace twofold
