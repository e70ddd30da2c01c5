#include "runtime/guards/guard_kernels.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view guardsSource();
std::string_view guardsPtx();
}  // namespace embedded

namespace {

DeviceArgument word(size_t value) { return byValue(static_cast<uint32_t>(value)); }

}  // namespace

GuardKernels::GuardKernels(BlockSummer& summer, const KernelStore& store)
    : summer_(&summer),
      device_(&summer.device()),
      groupSize_(std::bit_floor(
          std::min<size_t>(device_->info().isCpu ? 16 : 256, device_->info().maxGroupSize))) {
  summer.prepare();
  const bool ptx = device_->info().language == Language::Ptx;
  const auto program =
      store.build(*device_, std::string(ptx ? embedded::guardsPtx() : embedded::guardsSource()));
  compareSums_ = program->kernel("compare_sums");
  checkRange_ = program->kernel("check_range");
}

Grid GuardKernels::gridFor(size_t items) const {
  return {.global = {divideRoundingUp(items, groupSize_) * groupSize_, 1, 1},
          .local = Extent{groupSize_, 1, 1}};
}

void GuardKernels::sumBlocks(Queue& queue, const DeviceArgument& data, size_t size,
                             BlockRange blocks, uint64_t salt, const DeviceArgument& sums) const {
  summer_->enqueue(queue, data, size, blocks, salt, sums);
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
