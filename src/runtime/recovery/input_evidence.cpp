#include "runtime/recovery/input_evidence.h"

#include <algorithm>

#include "runtime/launch/witnesses.h"
#include "support/text.h"

namespace twofold {
namespace {

// The first block that differs from its witness. The device sums them all, and the host has the
// last word on those that seem to differ, since the unit that summed them may be the bad one.
std::optional<ByteRange> findDamage(Workbench& bench, Queue& queue, const PlannedArgument& input) {
  const size_t size = input.region.range.size;
  const BlockRange blocks = blocksCovering({0, size});
  const Witness& witness = *input.witness;
  const bool isDuplicate = witness.evidence == Evidence::Duplicate;
  std::vector<uint64_t> before(blocks.count);
  if (isDuplicate) {
    before = bench.summer.sumsOf(queue, witness.memory, size, blocks);
  } else {
    queue.read(*witness.memory, 0, std::as_writable_bytes(std::span(before)));
  }
  const DeviceArgument memory = input.regionMemory();
  const std::vector<uint64_t> now = bench.summer.sumsOf(queue, memory, size, blocks);
  for (size_t block = 0; block < blocks.count; ++block) {
    if (now[block] == before[block]) continue;
    const size_t offset = block * kChecksumBlockBytes;
    const ByteRange range{offset, std::min(kChecksumBlockBytes, size - offset)};
    const uint64_t wanted =
        isDuplicate ? checksumOf(bench.read(queue, *witness.memory, range)) : before[block];
    if (checksumOf(bench.read(queue, memoryOf(memory), range)) != wanted) return range;
  }
  return std::nullopt;
}

}  // namespace

bool findsDamagedInput(Workbench& bench, Queue& queue, const LaunchPlan& plan) {
  return std::ranges::any_of(plan.arguments, [&](const PlannedArgument& argument) {
    return argument.witness && argument.witness->evidence != Evidence::Ecc &&
           findDamage(bench, queue, argument);
  });
}

InputEvidence examineInputs(Workbench& bench, Queue& queue, const LaunchPlan& plan) {
  InputEvidence found;
  const bool wasSaved = plan.checkpointed || plan.canRewind();
  if (wasSaved) found.evidence.insert(Evidence::Checkpoint);
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    if (argument.read && argument.mirrored && !(wasSaved && argument.written))
      found.evidence.insert(Evidence::Duplicate);
    if (!isSharedInput(plan, argument) && !(argument.read && argument.isUntracked)) continue;
    if (!argument.witness) {
      const std::vector<ArgumentInfo>& own = plan.kernel->rewritten()->manifest({}).arguments;
      const bool isImage = index < own.size() && own[index].kind == ArgumentKind::Image;
      return {.doubt = formatted("nothing shows that {}, which the replicas share, is intact; {}",
                                 plan.argumentName(index),
                                 isImage ? "an image has no second copy, so pass a buffer"
                                         : "--scheme diverse-full gives each its own copy")};
    }
    found.evidence.insert(argument.witness->evidence);
    if (argument.witness->evidence == Evidence::Ecc) continue;
    if (const std::optional<ByteRange> damage = findDamage(bench, queue, argument)) {
      return {.doubt = formatted("its input {} is not intact, first within bytes {}-{}",
                                 plan.argumentName(index), damage->offset, damage->end() - 1)};
    }
  }
  return found;
}

}  // namespace twofold
