#include "runtime/unchanged/halves.h"

#include <algorithm>

#include "device/cuda/partitions.h"
#include "device/words.h"
#include "manifest/control_block.h"
#include "record/journal.h"
#include "runtime/unchanged/unchanged_kernel.h"
#include "support/state_lock.h"

namespace twofold::cuda {
namespace {

constexpr size_t kMaskWords = layout::kMaxUnits / 32;

// Each bad unit may spoil a group. Counting so needs no probe, and libraries ask before one can
// run.
size_t groupsOfEach(size_t groups, size_t badUnits) { return (groups - badUnits) / 2; }

bool overlap(const auto& some, const auto& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

}  // namespace

uint32_t Halves::unitsOfEach(const Api& api, CUdevice device, size_t badUnits) {
  if (badUnits == 0) return halvesOf(api, device)[0].sm.smCount;
  const std::vector<CUdevResource> groups = smallGroupsOf(api, device, badUnits + 2);
  return static_cast<uint32_t>(groupsOfEach(groups.size(), badUnits)) * groups[0].sm.smCount;
}

Halves::Halves(std::shared_ptr<CudaDevice> device, Comparer& comparer,
               const std::set<uint32_t>& bad)
    : device_(std::move(device)),
      comparer_(&comparer),
      probe_(comparer.kernel("probe_units")),
      seen_(device_->allocate(kMaskWords * sizeof(uint32_t), {})) {
  leaveOut(bad);
}

void Halves::leaveOut(const std::set<uint32_t>& bad) {
  const Api& api = device_->api();
  std::array<std::vector<CUdevResource>, 2> parts;
  if (bad.empty()) {
    const std::array<CUdevResource, 2> halves = halvesOf(api, device_->handle());
    parts = {{{halves[0]}, {halves[1]}}};
  } else {
    std::vector<CUdevResource> groups = smallGroupsOf(api, device_->handle(), bad.size() + 2);
    const size_t each = groupsOfEach(groups.size(), bad.size());
    std::erase_if(groups, [&](const CUdevResource& group) {
      const Owned<CUstream> stream = device_->createStreamIn(device_->createGreenContext({group}));
      return overlap(probe(stream.get(), group.sm.smCount), bad);
    });
    for (size_t index = 0; index < 2 * each; ++index)
      parts.at(index / each).push_back(groups.at(index));
  }
  ++version_;
  bad_ = bad;
  units_ = {};
  size_ = static_cast<uint32_t>(parts[0].size()) * parts[0][0].sm.smCount;
  for (size_t side = 0; side < 2; ++side) {
    contexts_.at(side) = device_->createGreenContext(parts.at(side));
    own_.at(side) = createStream(side);
  }
  verify();
}

void Halves::requireRoomFor(const KernelCommand& launch) const {
  if (!launch.kernel->traits.mayWait || launch.blocks() <= units_[0].size()) return;
  const CUlaunchConfig& shape = launch.shape;
  const CurrentContext current = device_->enter();
  int onEachUnit = 0;
  // If the driver refuses this, it refuses the launch too.
  device_->api().cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &onEachUnit, launch.function,
      static_cast<int>(shape.blockDimX * shape.blockDimY * shape.blockDimZ), shape.sharedMemBytes);
  const auto fitsOn = [&](size_t units) { return launch.blocks() <= units * onEachUnit; };
  if (fitsOn(device_->info().units) && !fitsOn(units_[0].size())) {
    throw Unprotectable(ReasonCode::UnsupportedLaunch,
                        "its blocks may wait for each other, and do not fit on half of the device; "
                        "launch fewer");
  }
}

Owned<CUstream> Halves::createStream(size_t side, int priority) const {
  return device_->createStreamIn(contexts_.at(side), priority);
}

std::vector<uint32_t> Halves::probe(CUstream stream, size_t expected) const {
  constexpr int kMostRounds = 8;
  constexpr size_t kGroupsPerUnit = 8;
  const Api& api = device_->api();
  api.check(api.cuMemsetD8Async(seen_->address(), 0, seen_->extent().size, stream),
            "cuMemsetD8Async");
  std::vector<uint32_t> units;
  for (int round = 0; round < kMostRounds && units.size() < expected; ++round) {
    probe_->launch({seen_},
                   {.global = {kGroupsPerUnit * device_->info().units, 1, 1}, .local = {{1, 1, 1}}},
                   stream);
    api.check(whileUnlocked([&] { return api.cuStreamSynchronize(stream); }),
              "probing a partition");
    units = unitsInMask(readWords(comparer_->queue(), *seen_, 0, kMaskWords));
  }
  return units;
}

void Halves::verify() {
  const ReplicaUnits found{probe(own_[0].get(), size_), probe(own_[1].get(), size_)};
  if (found[0].empty() || found[1].empty() || overlap(found[0], found[1]) ||
      overlap(found[0], bad_) || overlap(found[1], bad_)) {
    throw Unprotectable(ReasonCode::NoPlacement,
                        "the device's partitions do not keep to their own units; check MPS");
  }
  units_ = found;
}

std::vector<uint32_t> Halves::unitMasks() const {
  std::vector<uint32_t> masks(2 * kMaskWords);
  for (size_t side = 0; side < 2; ++side) {
    for (const uint32_t unit : units_.at(side))
      masks.at(side * kMaskWords + unit / 32) |= 1U << unit % 32;
  }
  return masks;
}

}  // namespace twofold::cuda
