#include "runtime/check/checker.h"

#include <algorithm>

#include "device/clock.h"
#include "manifest/control_block.h"
#include "runtime/kernels/argument_list.h"
#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view controlBlockSource();
std::string_view checkerPtx();
std::string_view checkerSource();
}  // namespace embedded

using namespace layout;

// checker.cl reads a record as the lanes of one vector.
static_assert(kValueSumLow == 0 && kValueSumHigh == 1 && kAddressSum == 2 && kRunCount == 3 &&
              kRecordEpoch == 4 && kFirstUnit == 5 && kLastUnit == 6 && kStartClock == 7 &&
              kRecordWords == 8);

static_assert(kUnitMasks - kTwinGaps == TwinGaps().size());

namespace {

constexpr size_t kGroupSize = 256;
constexpr size_t kSelfTestInterval = 4096;

std::string sourceIn(Language language) {
  if (language == Language::Ptx) return std::string(embedded::checkerPtx());
  return std::string(embedded::controlBlockSource()) + std::string(embedded::checkerSource());
}

BuiltVariant kernelOf(DeviceProgram& program, std::span<const KernelManifest> manifests,
                      const char* name) {
  const auto manifest = std::ranges::find(manifests, name, &KernelManifest::name);
  return {manifest == manifests.end() ? KernelManifest{.name = name} : *manifest,
          program.kernel(name)};
}

std::shared_ptr<Memory> allocateWords(Device& device, const std::vector<uint32_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return device.allocate(bytes.size(), bytes);
}

bool unitsAreDisjoint(std::span<const uint32_t> masks) {
  const size_t words = masks.size() / 2;
  for (size_t word = 0; word < words; ++word) {
    if ((masks[word] & masks[words + word]) != 0) return false;
  }
  return true;
}

}  // namespace

Verdict judge(std::span<const uint32_t> slot, uint32_t epoch, const Expectation& expected) {
  const bool anyGroupRan = (slot[kTickets] | slot[kTickets + 1] | slot[kStrays]) != 0;
  if (expected.selfPlaced && !anyGroupRan) return Verdict::NeverRan;
  if (slot[kToken] != epoch) return Verdict::Unchecked;
  if (expected.selfPlaced && slot[kUnfinished] != 0) return Verdict::Unfinished;
  if (slot[kChunksMalformed] != 0) return Verdict::Malformed;
  if (slot[kChunksDiffering] != 0 || slot[kBadArgument] != 0 || slot[kFirstDisputedGroup] != 0)
    return Verdict::Mismatch;
  if (slot[kChunksAgreed] != expected.chunks || slot[kBlocksCompared] != expected.blocks) {
    return Verdict::Unchecked;
  }
  if (expected.disjointUnits && !unitsAreDisjoint(slot.subspan(kUnitMasks))) {
    return Verdict::SharedUnit;
  }
  return Verdict::Agreed;
}

uint32_t blocksIn(size_t bytes) {
  return static_cast<uint32_t>(divideRoundingUp<size_t>(bytes, kBlockBytes));
}

Checker::Checker(Device& device, KernelStore& store, CommandObserver& observer)
    : device_(&device),
      store_(&store),
      observer_(&observer),
      maskWords_(divideRoundingUp<uint32_t>(device.info().unitLimit, 32)),
      placed_(device, store, sourceIn(device.info().language)) {}

void Checker::prepare() {
  if (kernels_) return;
  const DeviceInfo& info = device_->info();
  CompileResult code{.code = sourceIn(info.language)};
  if (store_->injection() != Injection::None) {
    code = store_->compile({{.language = info.language, .text = code.code},
                            info.target,
                            {.wrapping = Wrapping::None, .injection = store_->injection()}});
    for (const KernelManifest& kernel : code.kernels) code.error += kernel.refusal;
    if (!code.error.empty()) observer_->onCheckerRefused(code.error);
  }
  const std::unique_ptr<DeviceProgram> program =
      store_->build(*device_, code.code, code.buildOptions);
  const auto kernel = [&](const char* name) { return kernelOf(*program, code.kernels, name); };
  Kernels built{kernel("check_records"), kernel("compare_buffers"), kernel("refresh_mirror"),
                kernel("refresh_atomics")};
  // Another thread may have built them meanwhile, and be using those.
  if (!kernels_) kernels_ = std::move(built);
}

uint32_t Checker::slotWords() const { return kUnitMasks + 2 * maskWords_; }

uint32_t Checker::slotOffset(uint32_t index) const { return kFirstSlot + index * slotWords(); }

std::shared_ptr<Memory> Checker::createControlBlock(std::span<const uint32_t> sides,
                                                    uint32_t slots) const {
  std::vector<uint32_t> words(slotOffset(slots));
  std::ranges::copy(sides, words.begin() + kSideTable);
  return allocateWords(*device_, words);
}

std::shared_ptr<Memory> Checker::createRecords(uint32_t chunks) const {
  return allocateWords(*device_, std::vector<uint32_t>(size_t{2} * chunks * kRecordWords));
}

void Checker::launch(Queue& queue, const LaunchSite& site, Role role, uint32_t argument,
                     const BuiltVariant& kernel, DeviceArguments arguments,
                     const Grid& grid) const {
  observer_->begin(queue, {site.launch, role, argument, grid});
  observer_->extend(kernel.manifest, arguments, 0, {});
  if (!placed_.launch(queue, kernel.manifest.name, arguments, grid, site.control))
    queue.launch(*kernel.code, arguments, grid);
  observer_->end(queue);
}

void Checker::launchRecordCheck(Queue& queue, const LaunchSite& site, uint32_t chunks,
                                bool ticketed, size_t slots) const {
  const size_t group = std::min(kGroupSize, device_->info().maxGroupSize);
  const size_t items = std::max<size_t>(divideRoundingUp<size_t>(chunks, group), 1) * group;
  launch(queue, site, Role::CheckRecords, 0, kernels_->checkRecords,
         argumentList(site.control, site.slot, site.epoch, site.records, site.firstRecord, chunks,
                      uint32_t{ticketed}, maskWords_, clockTicksPerMicrosecond(device_->info())),
         {.dimensions = 2, .global = {items, slots, 1}, .local = Extent{group, 1, 1}});
}

void Checker::checkRecords(Queue& queue, const LaunchSite& site, uint32_t chunks,
                           bool selfPlaced) const {
  launchRecordCheck(queue, site, chunks, selfPlaced, 1);
}

void Checker::checkDeferred(Queue& queue, const LaunchSite& first, uint32_t lastSlot,
                            uint32_t mostChunks) const {
  launchRecordCheck(queue, {first.control, first.records, first.slot, 0, 0, first.launch},
                    mostChunks, true, (lastSlot - first.slot) / slotWords() + 1);
}

uint32_t Checker::shareBytes() const { return device_->info().isCpu ? 256 << 10 : 32 << 10; }

// A CPU streams fastest with one work-item on each share.
Grid Checker::gridOver(size_t bytes) const {
  const DeviceInfo& info = device_->info();
  const size_t group = info.isCpu ? 1 : std::min(kGroupSize, info.maxGroupSize);
  return {.global = {divideRoundingUp<size_t>(bytes, shareBytes()) * group, 1, 1},
          .local = Extent{group, 1, 1}};
}

void Checker::compare(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
                      const DeviceArgument& mirror, size_t bytes, uint32_t argument) const {
  launch(queue, site, Role::Compare, argument, kernels_->compareBuffers,
         argumentList(site.control, site.slot, site.epoch, original, mirror, uint64_t{bytes},
                      shareBytes(), argument),
         gridOver(bytes));
}

void Checker::refresh(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
                      const DeviceArgument& mirror, ByteRange range, uint32_t argument) const {
  launch(queue, site, Role::Refresh, argument, kernels_->refreshMirror,
         argumentList(site.control, original, mirror, uint64_t{range.offset}, uint64_t{range.size},
                      shareBytes()),
         gridOver(range.size));
}

void Checker::refreshAtomics(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
                             const DeviceArgument& mirror, ByteRange inHeap) const {
  const DeviceInfo& info = device_->info();
  launch(
      queue, site, Role::Refresh, kAnywhere, kernels_->refreshAtomics,
      argumentList(site.control, site.slot, original, mirror, uint64_t{inHeap.offset},
                   uint64_t{inHeap.size}),
      {.global = {size_t{4} * info.units * kGroupSize, 1, 1}, .local = Extent{kGroupSize, 1, 1}});
}

bool Checker::isAlive(Queue& queue, size_t launches) {
  if (launches < launchesUntilSelfTest_) {
    launchesUntilSelfTest_ -= launches;
    return true;
  }
  prepare();
  const bool alive = findsPlantedMismatch(queue);
  launchesUntilSelfTest_ = alive ? kSelfTestInterval : 0;
  return alive;
}

bool Checker::findsPlantedMismatch(Queue& queue) const {
  // Replica 1 has one wrong bit in each of its sums, in chunks 1 to 3; chunk 0 agrees.
  constexpr uint32_t kChunks = 4;
  constexpr uint32_t kEpoch = 1;
  std::vector<uint32_t> words(size_t{2} * kChunks * kRecordWords);
  for (size_t record = 0; record < words.size(); record += kRecordWords) {
    words[record + kRunCount] = 1;
    words[record + kRecordEpoch] = kEpoch;
  }
  const std::shared_ptr<Memory> clean = allocateWords(*device_, words);
  for (size_t chunk = 1; chunk < kChunks; ++chunk) {
    words[(kChunks + chunk) * kRecordWords + chunk - 1] ^= 1U << (10 * chunk);
  }
  const std::shared_ptr<Memory> planted = allocateWords(*device_, words);
  const size_t bytes = words.size() * sizeof(uint32_t);

  const LaunchSite site{createControlBlock({}, 1), planted, slotOffset(0), kEpoch};
  compare(queue, site, clean, planted, bytes, 0);
  checkRecords(queue, site, kChunks, false);
  const std::vector<uint32_t> slot = readWords(queue, *site.control, site.slot, slotWords());
  const uint32_t firstBadBlock = blocksIn(size_t{kChunks + 1} * kRecordWords * sizeof(uint32_t));
  return slot[kChunksAgreed] == 1 && slot[kChunksDiffering] == kChunks - 1 &&
         slot[kBadArgument] == 1 && ~slot[kFirstBadBlock] == firstBadBlock;
}

}  // namespace twofold
