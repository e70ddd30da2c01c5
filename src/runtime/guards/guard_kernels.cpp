#include "runtime/guards/guard_kernels.h"

#include <algorithm>
#include <bit>

#include "runtime/protector.h"
#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view guardsSource();
std::string_view guardsPtx();
}  // namespace embedded

namespace {

DeviceArgument word(size_t value) { return byValue(static_cast<uint32_t>(value)); }

}  // namespace

// On a GPU a warp takes a block, so that its loads coalesce. On a CPU one work-item does.
GuardKernels::GuardKernels(Protector& protector)
    : device_(&protector.device()),
      groupSize_(std::bit_floor(
          std::min<size_t>(device_->info().isCpu ? 16 : 256, device_->info().maxGroupSize))),
      lanes_(device_->info().isCpu ? 1 : std::min<uint32_t>(32, groupSize_)) {
  const bool ptx = device_->info().language == Language::Ptx;
  const auto program =
      protector.build(std::string(ptx ? embedded::guardsPtx() : embedded::guardsSource()), {});
  sumBlocks_ = program->kernel("sum_blocks");
  compareSums_ = program->kernel("compare_sums");
  checkRange_ = program->kernel("check_range");
}

Grid GuardKernels::gridFor(size_t items) const {
  return {.global = {divideRoundingUp(items, groupSize_) * groupSize_, 1, 1},
          .local = Extent{groupSize_, 1, 1}};
}

void GuardKernels::sumBlocks(Queue& queue, const DeviceArgument& data, size_t size,
                             BlockRange blocks, uint64_t salt, const DeviceArgument& sums) const {
  queue.launch(*sumBlocks_,
               {data, byValue(uint64_t{size}), word(blocks.first), word(blocks.count), word(lanes_),
                byValue(salt), sums},
               gridFor(blocks.count * lanes_));
}

void GuardKernels::compareSums(Queue& queue, const DeviceArgument& sums,
                               const DeviceArgument& baselines, BlockRange blocks, uint64_t salt,
                               const DeviceArgument& tally) const {
  queue.launch(*compareSums_,
               {sums, baselines, word(blocks.first), word(blocks.count), byValue(salt), tally},
               gridFor(blocks.count));
}

void GuardKernels::checkRange(Queue& queue, const DeviceArgument& data, uint32_t first,
                              uint32_t count, const KeyRange& range,
                              const DeviceArgument& tally) const {
  constexpr size_t kElementsPerItem = 4;
  queue.launch(*checkRange_,
               {data, word(first), word(count), word(range.wide), byValue(range.flipIfClear),
                byValue(range.flipIfSet), byValue(range.low), byValue(range.high), tally},
               gridFor(divideRoundingUp<size_t>(count, kElementsPerItem)));
}

}  // namespace twofold
