#include "runtime/guards/auto_guard.h"

#include <algorithm>
#include <bit>

#include "runtime/protector.h"
#include "support/text.h"

namespace twofold {
namespace {

// The host writes such memory without a call.
bool canBeGuarded(const Allocation& allocation) {
  return allocation.baselines.memory && !allocation.hostVisible();
}

// From the first to the last of the region's blocks that have a baseline, or that lack one.
BlockRange blocksOf(const Region& region, bool withBaseline) {
  const auto& sums = region.allocation->baselines.sums;
  BlockRange blocks = blocksCovering(region.range);
  const auto skips = [&](size_t block) {
    return (block < sums.size() && sums[block]) != withBaseline;
  };
  for (; blocks.count != 0 && skips(blocks.first); ++blocks.first) --blocks.count;
  while (blocks.count != 0 && skips(blocks.first + blocks.count - 1)) --blocks.count;
  return blocks;
}

std::string describe(const Allocation& allocation, size_t block, ByteRange damage) {
  const size_t first = block * kChecksumBlockBytes + damage.offset;
  const size_t last = std::min(first + damage.size, allocation.size()) - 1;
  const std::string& use = allocation.baselines.lastUse;
  return formatted("a buffer of {} bytes{} is corrupt in bytes {}-{}: they changed without a write",
                   allocation.size(), use.empty() ? "" : " (" + use + ")", first, last);
}

}  // namespace

void AutoGuard::baselineFromHost(Allocation& allocation, std::span<const std::byte> contents) {
  const std::vector<uint64_t> sums = checksumsOf(contents);
  allocation.baselines.sums.assign(sums.begin(), sums.end());
}

void AutoGuard::forget(const Region& region) {
  auto& sums = region.allocation->baselines.sums;
  if (sums.empty()) return;
  const BlockRange blocks = blocksCovering(region.range);
  std::ranges::fill(std::span(sums).subspan(blocks.first, blocks.count), std::nullopt);
}

std::vector<uint64_t> AutoGuard::sumsOf(Queue& queue, Allocation& allocation,
                                        BlockRange blocks) try {
  if (blocks.count == 0) return {};
  if (!kernels_) kernels_.emplace(*protector_);
  if (const size_t end = blocks.first + blocks.count; end > sumsCapacity_) {
    sums_ = protector_->device().allocate(std::bit_ceil(end) * sizeof(uint64_t), {});
    sumsCapacity_ = std::bit_ceil(end);
  }
  // So that the sums of an earlier check cannot pass.
  salt_ += 0x9E3779B97F4A7C15;
  kernels_->sumBlocks(queue, allocation.baselines.memory(), allocation.size(), blocks, salt_,
                      sums_);
  std::vector<uint64_t> sums(blocks.count);
  queue.read(*sums_, blocks.first * sizeof(uint64_t), std::as_writable_bytes(std::span(sums)));
  for (uint64_t& sum : sums) sum -= salt_;
  return sums;
} catch (const DriverError& error) {
  protector_->run().journal->addNote(formatted("a buffer went unguarded: {}", error.what()));
  return {};
}

void AutoGuard::baseline(Queue& queue, const Region& region) {
  Allocation& allocation = *region.allocation;
  if (!allocation.baselines.memory || allocation.hostAddress() != 0) {
    protector_->run().journal->addNote(
        "images, module variables and buffers in the program's own memory are not guarded");
  }
  if (!canBeGuarded(allocation)) return;
  auto& baselines = allocation.baselines.sums;
  baselines.resize(blocksCovering({0, allocation.size()}).count);
  const BlockRange blocks = blocksOf(region, false);
  size_t block = blocks.first;
  for (const uint64_t sum : sumsOf(queue, allocation, blocks)) {
    baselines[block] = baselines[block].value_or(sum);
    ++block;
  }
}

std::optional<std::string> AutoGuard::verify(Queue& queue, const Region& region) {
  Allocation& allocation = *region.allocation;
  if (!canBeGuarded(allocation)) return std::nullopt;
  const BlockRange blocks = blocksOf(region, true);
  std::optional<std::string> first;
  size_t block = blocks.first;
  for (const uint64_t sum : sumsOf(queue, allocation, blocks)) {
    std::optional<uint64_t>& baseline = allocation.baselines.sums[block++];
    if (!baseline || *baseline == sum) continue;
    if (!first) first = describe(allocation, block - 1, locateDamage(*baseline, sum));
    baseline.reset();
  }
  return first;
}

void AutoGuard::noteRead(const Region& region) {
  Baselines& baselines = region.allocation->baselines;
  if (canBeGuarded(*region.allocation) && !std::exchange(baselines.wasRead, true))
    read_.emplace_back(region.allocation, baselines.memory());
}

std::optional<std::string> AutoGuard::verifyWhatWasRead(Queue& queue) {
  while (!read_.empty()) {
    const auto [allocation, memory] = std::move(read_.back());
    read_.pop_back();
    allocation->baselines.wasRead = false;
    if (auto damage = verify(queue, {allocation, {0, allocation->size()}})) return damage;
  }
  return std::nullopt;
}

void AutoGuard::forgetWhatWasRead() {
  for (const auto& [allocation, memory] : std::exchange(read_, {}))
    allocation->baselines.wasRead = false;
}

}  // namespace twofold
