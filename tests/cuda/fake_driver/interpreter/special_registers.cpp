#include <chrono>

#include "cuda/fake_driver/interpreter/thread.h"

namespace fake {
namespace {

#define FAKE_REGISTER(name, ...)                                                    \
  {name,                                                                            \
   []([[maybe_unused]] const Thread& thread, [[maybe_unused]] const Launch& launch, \
      [[maybe_unused]] size_t axis) -> uint64_t { return __VA_ARGS__; }}

uint64_t nanoseconds() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

uint64_t laneBit(const Thread& thread) { return uint64_t{1} << thread.index % kWarpSize; }

uint64_t rankInCluster(const Dimensions& id, const Dimensions& size) {
  return (id[2] % size[2] * size[1] + id[1] % size[1]) * size[0] + id[0] % size[0];
}

using Reader = uint64_t (*)(const Thread&, const Launch&, size_t);

constexpr std::pair<std::string_view, Reader> kRegisters[] = {
    FAKE_REGISTER("%tid", thread.id()[axis]),
    FAKE_REGISTER("%ntid", launch.block[axis]),
    FAKE_REGISTER("%ctaid", thread.block->id[axis]),
    FAKE_REGISTER("%nctaid", launch.grid[axis]),
    FAKE_REGISTER("%laneid", thread.index % kWarpSize),
    FAKE_REGISTER("%warpid", thread.index / kWarpSize),
    FAKE_REGISTER("%nwarpid", 64),
    FAKE_REGISTER("%smid", thread.block->sm),
    FAKE_REGISTER("%nsmid", kSms),
    FAKE_REGISTER("WARP_SZ", kWarpSize),
    FAKE_REGISTER("%lanemask_eq", laneBit(thread)),
    FAKE_REGISTER("%lanemask_lt", laneBit(thread) - 1),
    FAKE_REGISTER("%lanemask_le", 2 * laneBit(thread) - 1),
    FAKE_REGISTER("%lanemask_ge", ~(laneBit(thread) - 1)),
    FAKE_REGISTER("%lanemask_gt", ~(2 * laneBit(thread) - 1)),
    FAKE_REGISTER("%clusterid", thread.block->id[axis] / launch.cluster[axis]),
    FAKE_REGISTER("%nclusterid", launch.grid[axis] / launch.cluster[axis]),
    FAKE_REGISTER("%cluster_ctaid", thread.block->id[axis] % launch.cluster[axis]),
    FAKE_REGISTER("%cluster_nctaid", launch.cluster[axis]),
    FAKE_REGISTER("%cluster_ctarank", rankInCluster(thread.block->id, launch.cluster)),
    FAKE_REGISTER("%cluster_nctarank", volume(launch.cluster)),
    FAKE_REGISTER("%dynamic_smem_size", launch.dynamicSharedBytes),
    FAKE_REGISTER("%total_smem_size", launch.kernel.sharedBytes + launch.dynamicSharedBytes),
    FAKE_REGISTER("%clock", nanoseconds()),
    FAKE_REGISTER("%clock64", nanoseconds()),
    FAKE_REGISTER("%globaltimer", nanoseconds())};

}  // namespace

Query specialRegister(const ptx::Operand& operand) {
  const size_t axis = operand.component == "z" ? 2 : operand.component == "y" ? 1 : 0;
  for (const auto& [name, read] : kRegisters) {
    if (name != operand.name) continue;
    return [read = read, axis](const Thread& thread) {
      return read(thread, thread.block->launch, axis);
    };
  }
  return nullptr;
}

}  // namespace fake
