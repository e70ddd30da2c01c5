#include "runtime/units/probes.h"

#include "device/words.h"
#include "manifest/control_block.h"

namespace twofold {
namespace embedded {
std::string_view unitProbeSource();
std::string_view unitProbePtx();
}  // namespace embedded

namespace {

constexpr const char* kGroupSizeProbe = R"(
__kernel void probe_group_size(__global uint* size) {
  if ((get_global_id(0) | get_global_id(1) | get_global_id(2)) != 0) return;
  for (uint dimension = 0; dimension < 3; ++dimension) size[dimension] = get_local_size(dimension);
})";

std::shared_ptr<Memory> zeroed(Device& device, size_t bytes) {
  return device.allocate(bytes, std::vector<std::byte>(bytes));
}

std::string unitProbeFor(Device& device, KernelStore& store) {
  const DeviceInfo& info = device.info();
  if (info.language == Language::Ptx) return std::string(embedded::unitProbePtx());
  // The compiler knows how each architecture reads its id, and prints that ahead of any kernel.
  const CompileRequest request{.source = {.text = "__kernel void empty() {}"},
                               .target = info.target};
  return store.compile(request).code + std::string(embedded::unitProbeSource());
}

struct UnitProbe {
  UnitProbe(Device& probed, KernelStore& store)
      : device(&probed),
        queue(device->createQueue()),
        kernel(store.build(probed, unitProbeFor(probed, store))->kernel("probe_units")) {
    const size_t groups = size_t{device->info().units} * (device->info().isCpu ? 4096 : 64);
    grid = {.global = {groups, 1, 1}, .local = Extent{1, 1, 1}};
  }

  static constexpr size_t kWords = layout::kMaxUnits / 32;

  std::shared_ptr<Memory> createMask() const { return zeroed(*device, kWords * sizeof(uint32_t)); }
  std::vector<uint32_t> unitsIn(Memory& mask) const {
    return unitsInMask(readWords(*queue, mask, 0, kWords));
  }

  Device* device;
  std::unique_ptr<Queue> queue;
  std::shared_ptr<DeviceKernel> kernel;
  Grid grid;
};

}  // namespace

std::vector<uint32_t> probeUnits(Device& device, KernelStore& store) {
  constexpr int kMostRounds = 8;
  const UnitProbe probe(device, store);
  const std::shared_ptr<Memory> mask = probe.createMask();
  std::vector<uint32_t> units;
  for (int round = 0; round < kMostRounds && units.size() < probe.device->info().units; ++round) {
    probe.queue->launch(*probe.kernel, {mask}, probe.grid);
    units = probe.unitsIn(*mask);
  }
  return units;
}

std::array<std::vector<uint32_t>, 2> probePartitions(Device& device, KernelStore& store) {
  const UnitProbe probe(device, store);
  const std::array masks{probe.createMask(), probe.createMask()};
  probe.queue->launchOnPartitions(*probe.kernel, {{{masks[0]}, {masks[1]}}}, probe.grid);
  return {probe.unitsIn(*masks[0]), probe.unitsIn(*masks[1])};
}

Extent probeGroupSize(Device& device, KernelStore& store, const Grid& grid) {
  const auto kernel = store.build(device, kGroupSizeProbe)->kernel("probe_group_size");
  const std::shared_ptr<Memory> result = zeroed(device, 3 * sizeof(uint32_t));
  const std::unique_ptr<Queue> queue = device.createQueue();
  queue->launch(*kernel, {result}, {.dimensions = grid.dimensions, .global = grid.global});
  const std::vector<uint32_t> size = readWords(*queue, *result, 0, 3);
  return {size[0], size[1], size[2]};
}

}  // namespace twofold
