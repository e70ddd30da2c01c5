#include "runtime/launch/witnesses.h"

#include <algorithm>

namespace twofold {
namespace {

// A launch may read little of a large buffer that changes often. So it earns the right to sum only
// about as many bytes as it could have read.
size_t creditFor(const LaunchPlan& plan) {
  constexpr size_t kLeastBytes = size_t{1} << 20;
  constexpr size_t kBytesPerItem = 256;
  return std::max(kLeastBytes, kBytesPerItem * volume(plan.originalGrid.global));
}

Baseline& baselineOf(const Region& input, const std::shared_ptr<MemoryUser>& user) {
  constexpr size_t kMostParts = 256;
  auto& baselines = input.allocation->useBy(user).baselines;
  if (baselines.size() == kMostParts && !baselines.contains(input.range)) baselines.clear();
  return baselines[input.range];
}

// Summing a short gap is cheaper than a further launch.
std::vector<BlockRange> blocksOf(const std::vector<ByteRange>& parts) {
  constexpr size_t kLongestGap = 1024;
  std::vector<BlockRange> joined;
  for (const ByteRange& part : parts) {
    const BlockRange blocks = blocksCovering(part);
    if (joined.empty() || blocks.first > joined.back().first + joined.back().count + kLongestGap) {
      joined.push_back(blocks);
    } else {
      joined.back().count = blocks.first + blocks.count - joined.back().first;
    }
  }
  return joined;
}

}  // namespace

bool isSharedInput(const LaunchPlan& plan, const PlannedArgument& argument) {
  // Equal buffers do not show that no store strayed into an argument that the kernel leaves alone.
  const bool matters = argument.read || !plan.comparesAddresses();
  return matters && argument.region && !argument.mirrored &&
         std::ranges::none_of(plan.arguments, [&](const PlannedArgument& other) {
           return other.written && other.region.overlaps(argument.region);
         });
}

std::optional<Witness> Witnesses::witnessOf(const LaunchPlan& plan, const Region& input,
                                            const std::shared_ptr<MemoryUser>& user,
                                            bool canBeSummed) const {
  Allocation& allocation = *input.allocation;
  std::optional<Witness> ecc;
  if (trustsEcc_ && plan.comparesAddresses() && allocation.hostAddress() == 0)
    ecc = Witness{Evidence::Ecc};
  if (!canBeSummed) return ecc;
  if (user && !allocation.hostVisible() && allocation.hasMirror() &&
      allocation.staleParts(input.range).empty())
    return Witness{Evidence::Duplicate, allocation.mirrorOf(input.range)};

  // Summing what was uploaded costs less than the upload did.
  const bool changesOften = !user || allocation.hostVisible() || allocation.isComputed(input.range);
  if (changesOften && ecc) return ecc;
  Baseline once;
  Baseline& baseline = user ? baselineOf(input, user) : once;
  const ByteRange all{0, input.range.size};
  if (!baseline.sums) baseline.stale.add(all);
  const std::vector<ByteRange> stale = baseline.stale.within(all);
  size_t bytes = 0;
  for (const ByteRange& part : stale) bytes += part.size;
  baseline.credit += creditFor(plan);
  if (changesOften && bytes > baseline.credit) return std::nullopt;
  try {
    if (!baseline.sums)
      baseline.sums = summer_->device().allocate(blocksCovering(all).count * sizeof(uint64_t), {});
  } catch (const DriverError&) {
    return ecc;
  }
  baseline.credit = 0;
  baseline.stale.remove(all);
  return Witness{Evidence::Baseline, baseline.sums, blocksOf(stale)};
}

void Witnesses::assign(LaunchPlan& plan, const std::shared_ptr<MemoryUser>& user) const {
  if (!plan.hasShadow() || plan.work || options_->onMismatch != Policy::Recover ||
      (plan.inPlace && !options_->checkpoint && !plan.restorePoint && !plan.raceMayMoveStores))
    return;
  const std::vector<ArgumentInfo>& infos = plan.kernel->rewritten()->manifest({}).arguments;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    PlannedArgument& argument = plan.arguments[index];
    if (!isSharedInput(plan, argument)) continue;
    const bool isImage = index < infos.size() && infos[index].kind == ArgumentKind::Image;
    const bool isAligned = memoryOf(argument.regionMemory()).address() % sizeof(uint32_t) == 0;
    argument.witness = witnessOf(plan, argument.region, user, !isImage && isAligned);
  }
}

void Witnesses::prepare(const LaunchPlan& plan) const {
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.witness && !argument.witness->toSum.empty()) summer_->prepare();
  }
}

void Witnesses::enqueue(Queue& queue, const LaunchPlan& plan, const LaunchSite& site) const {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.witness) continue;
    for (const BlockRange& blocks : argument.witness->toSum) {
      summer_->enqueue(queue, argument.regionMemory(), argument.region.range.size, blocks, 0,
                       argument.witness->memory, site.control);
    }
  }
}

}  // namespace twofold
