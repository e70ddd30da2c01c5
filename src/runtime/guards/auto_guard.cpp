#include "runtime/guards/auto_guard.h"

#include <algorithm>

#include "runtime/launch/stream.h"
#include "support/text.h"

namespace twofold {
namespace {

// The host writes such memory without a call.
bool canBeGuarded(const Allocation& allocation) {
  return allocation.guard.memory && !allocation.hostVisible();
}

// From the first to the last of the region's blocks that have a baseline, or that lack one.
BlockRange blocksOf(const Region& region, bool withBaseline) {
  const auto& sums = region.allocation->guard.sums;
  BlockRange blocks = blocksCovering(region.range);
  const auto skips = [&](size_t block) {
    return (block < sums.size() && sums[block]) != withBaseline;
  };
  for (; blocks.count != 0 && skips(blocks.first); ++blocks.first) --blocks.count;
  while (blocks.count != 0 && skips(blocks.first + blocks.count - 1)) --blocks.count;
  return blocks;
}

// Sums that are taken meanwhile could be of old or of new data.
bool isBeingWritten(const Allocation& allocation, const Stream* except) {
  return !allocation.foreignWrites.isIdle() || allocation.conflictWith(Access::Read, except);
}

std::string describe(const Allocation& allocation, size_t block, ByteRange damage) {
  const size_t first = block * kChecksumBlockBytes + damage.offset;
  const size_t last = std::min(first + damage.size, allocation.size()) - 1;
  const std::string& use = allocation.guard.lastUse;
  return formatted("a buffer of {} bytes{} is corrupt in bytes {}-{}: they changed without a write",
                   allocation.size(), use.empty() ? "" : " (" + use + ")", first, last);
}

}  // namespace

void AutoGuard::baselineFromHost(Allocation& allocation, std::span<const std::byte> contents) {
  const std::vector<uint64_t> sums = checksumsOf(contents);
  allocation.guard.sums.assign(sums.begin(), sums.end());
}

void AutoGuard::forget(const Region& region) {
  GuardState& state = region.allocation->guard;
  ++state.version;
  if (state.sums.empty()) return;
  const BlockRange blocks = blocksCovering(region.range);
  std::ranges::fill(std::span(state.sums).subspan(blocks.first, blocks.count), std::nullopt);
}

std::vector<uint64_t> AutoGuard::sumsOf(Queue& queue, Allocation& allocation,
                                        BlockRange blocks) try {
  const uint64_t version = allocation.guard.version;
  std::vector<uint64_t> sums =
      summer_->sumsOf(queue, allocation.guard.memory(), allocation.size(), blocks);
  if (allocation.guard.version != version) sums.clear();
  return sums;
} catch (const DriverError& error) {
  recorder_->note(formatted("a buffer went unguarded: {}", error.what()));
  return {};
}

void AutoGuard::takeBaselines(Stream& stream, const Region& region, bool hasTurn) {
  Allocation& allocation = *region.allocation;
  if (!allocation.guard.memory || allocation.hostAddress() != 0)
    recorder_->note(
        "images, module variables and buffers in the program's own memory are not guarded");
  if (!canBeGuarded(allocation)) return;
  std::vector<std::shared_ptr<MemoryUser>> writers;
  for (const Allocation::Use& use : allocation.uses()) {
    if (auto writer = use.user.lock(); writer && use.hasEverWritten)
      writers.push_back(std::move(writer));
  }
  const uint64_t version = allocation.guard.version;
  opaqueWork_->needsPreparation();
  if (isBeingWritten(allocation, hasTurn ? &stream : nullptr) || !opaqueWork_->calls.isIdle())
    return;
  for (const auto& writer : writers) stream.queue().waitFor(writer->queue());
  auto& baselines = allocation.guard.sums;
  baselines.resize(blocksCovering({0, allocation.size()}).count);
  const BlockRange blocks = blocksOf(region, false);
  const std::vector<uint64_t> sums = sumsOf(stream.queue(), allocation, blocks);
  if (allocation.guard.version != version) return;
  for (size_t index = 0; index < sums.size(); ++index) {
    std::optional<uint64_t>& baseline = baselines[blocks.first + index];
    baseline = baseline.value_or(sums[index]);
  }
}

void AutoGuard::verify(Stream& stream, const Region& region) {
  Allocation& allocation = *region.allocation;
  if (!canBeGuarded(allocation)) return;
  const BlockRange blocks = blocksOf(region, true);
  if (blocks.count == 0) return;
  // Another thread may add baselines during the wait, of data that is newer than these sums.
  const auto first = allocation.guard.sums.begin() + static_cast<ptrdiff_t>(blocks.first);
  const std::vector<std::optional<uint64_t>> baselines(
      first, first + static_cast<ptrdiff_t>(blocks.count));
  const std::vector<uint64_t> sums = sumsOf(stream.queue(), allocation, blocks);
  Fault fault{.kind = FaultKind::Guard};
  for (size_t index = 0; index < sums.size(); ++index) {
    const std::optional<uint64_t>& baseline = baselines[index];
    if (!baseline || *baseline == sums[index]) continue;
    if (fault.description.empty())
      fault.description =
          describe(allocation, blocks.first + index, locateDamage(*baseline, sums[index]));
    allocation.guard.sums[blocks.first + index].reset();
  }
  if (fault.description.empty()) return;
  recorder_->faultDetected(fault);
  if (policy_ != Policy::Continue) {
    fault.resolution = "not recovered: there is no copy of it that is known to be right";
    stream.stop(fault);
  }
  fault.resolution = "the program went on with it";
  recorder_->faultResolved(fault);
}

void AutoGuard::verifyWhatWasRead(Stream& stream) {
  while (!read_.empty()) {
    const auto [allocation, memory] = std::move(read_.back());
    read_.pop_back();
    allocation->guard.wasRead = false;
    verify(stream, {allocation, {0, allocation->size()}});
  }
}

void AutoGuard::beforeLaunch(Stream& stream, const LaunchPlan& plan) {
  const bool mayWait = stream.mode() == Stream::Mode::Shared;
  if (!plan.hasShadow())
    recorder_->note("under the scheme none buffers were guarded, but no computation was checked");
  if (!mayWait) recorder_->note("launches are not guarded while a user event is open");
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Region& region = plan.arguments[index].region;
    if (!region) continue;
    if (mayWait) takeBaselines(stream, region, true);
    region.allocation->guard.lastUse = formatted(
        "{} of kernel {}, launch {}", plan.argumentName(index), plan.kernel->name(), plan.number);
  }
}

// Which part a kernel writes is not known, so the next baselines could hide damage to the rest.
void AutoGuard::beforeOverwriting(Stream& stream, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.written) continue;
    if (stream.mode() == Stream::Mode::Shared) verify(stream, argument.region);
    forget(argument.region);
    argument.region.allocation->useBy(stream.shared_from_this()).hasEverWritten = true;
  }
}

void AutoGuard::afterVerdict(Stream& stream, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    Allocation* allocation = argument.region.allocation.get();
    if (argument.written) {
      takeBaselines(stream, argument.region, true);
    } else if (allocation && canBeGuarded(*allocation) &&
               !std::exchange(allocation->guard.wasRead, true)) {
      read_.emplace_back(argument.region.allocation, allocation->guard.memory());
    }
  }
}

void AutoGuard::beforeTouch(Stream& stream, const Touch& touch) {
  if (!touch.mayInspect) return;
  if (touch.shows || touch.access == Access::Read) verifyWhatWasRead(stream);
  verify(stream, touch.region);
}

void AutoGuard::beforeWrite(Stream& stream, const Touch& touch) {
  if (touch.region.allocation->guard.wasRead) verifyWhatWasRead(stream);
  forget(touch.region);
}

void AutoGuard::afterWrite(Stream& stream, const Touch& touch) {
  if (touch.mayInspect && !touch.handsOver) takeBaselines(stream, touch.region, false);
}

void AutoGuard::onRestart() {
  for (const auto& [allocation, memory] : std::exchange(read_, {}))
    allocation->guard.wasRead = false;
}

}  // namespace twofold
