#include "runtime/memory/block_summer.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view checksumSource();
std::string_view checksumPtx();
}  // namespace embedded

namespace {

std::string sourceFor(const Device& device) {
  const bool ptx = device.info().language == Language::Ptx;
  return std::string(ptx ? embedded::checksumPtx() : embedded::checksumSource());
}

}  // namespace

BlockSummer::BlockSummer(Device& device, KernelStore& store)
    : device_(&device), store_(&store), placed_(device, store, sourceFor(device)) {}

void BlockSummer::prepare() {
  if (kernel_) return;
  std::shared_ptr<DeviceKernel> built =
      store_->build(*device_, sourceFor(*device_))->kernel("sum_blocks");
  if (!kernel_) kernel_ = std::move(built);
}

// On a GPU a warp takes a block, so that its loads coalesce. On a CPU one work-item does.
void BlockSummer::enqueue(Queue& queue, const DeviceArgument& data, size_t size, BlockRange blocks,
                          uint64_t salt, const DeviceArgument& sums,
                          const std::shared_ptr<Memory>& halt) {
  prepare();
  const DeviceInfo& info = device_->info();
  const size_t group = std::bit_floor(std::min<size_t>(info.isCpu ? 16 : 256, info.maxGroupSize));
  const size_t lanes = info.isCpu ? 1 : std::min<size_t>(32, group);
  const auto word = [](size_t value) { return byValue(static_cast<uint32_t>(value)); };
  DeviceArguments arguments{data,
                            byValue(uint64_t{size}),
                            word(blocks.first),
                            word(blocks.count),
                            word(lanes),
                            byValue(salt),
                            sums,
                            halt};
  const Grid grid{.global = {divideRoundingUp(blocks.count * lanes, group) * group, 1, 1},
                  .local = Extent{group, 1, 1}};
  if (!placed_.launch(queue, "sum_blocks", arguments, grid, halt))
    queue.launch(*kernel_, arguments, grid);
}

std::vector<uint64_t> BlockSummer::sumsOf(Queue& queue, const DeviceArgument& data, size_t size,
                                          BlockRange blocks) {
  if (blocks.count == 0) return {};
  auto [memory, room] = std::exchange(spareSums_, {});
  if (const size_t end = blocks.first + blocks.count; end > room) {
    room = std::bit_ceil(end);
    memory = device_->allocate(room * sizeof(uint64_t), {});
  }
  const uint64_t salt = salt_ += 0x9E3779B97F4A7C15;
  enqueue(queue, data, size, blocks, salt, memory);
  std::vector<uint64_t> sums(blocks.count);
  queue.read(*memory, blocks.first * sizeof(uint64_t), std::as_writable_bytes(std::span(sums)));
  for (uint64_t& sum : sums) sum -= salt;
  spareSums_ = {memory, room};
  return sums;
}

}  // namespace twofold
