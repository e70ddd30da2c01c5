#include "runtime/unchanged/comparer.h"

#include <algorithm>
#include <cstring>

#include "device/cuda/queue.h"
#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view reconcilePtx();
}

namespace cuda {
namespace {

using namespace reconcile;
using Slot = std::array<uint64_t, kFindings>;

// One more on the device takes what nobody reads.
constexpr size_t kSlots = 4096;
constexpr size_t kPagesPerWord = 32;
constexpr size_t kThreads = 256;

}  // namespace

bool Comparer::Pending::isPublished() const {
  auto* slot = reinterpret_cast<uint64_t*>(onHost_->hostBytes() + offset_);
  return std::atomic_ref(slot[kFinishedGroups]) == groups_;
}

bool Comparer::Pending::hasEnded() const {
  if (isPublished()) return true;
  const CUresult status = api_->cuEventQuery(end_.get());
  if (status != CUDA_ERROR_NOT_READY) api_->check(status, "waiting for a comparison");
  return status == CUDA_SUCCESS;
}

std::optional<Findings> Comparer::Pending::findings() const {
  if (!isPublished()) return std::nullopt;
  Slot slot{};
  std::memcpy(slot.data(), onHost_->hostBytes() + offset_, sizeof slot);
  Findings found{.differingWords = slot[kDifferingWords],
                 .differenceHashes = {slot[kOriginalDifferenceHash], slot[kMirrorDifferenceHash]},
                 .holdsAddresses = slot[kAddressWords] != 0,
                 .contents = {slot[kOriginalHash], slot[kMirrorHash]}};
  if (found.differingWords != 0) {
    const CUdeviceptr first = ~slot[kFirstDifference];
    found.differences = {first, slot[kLastDifference] + sizeof(uint64_t) - first};
  }
  if (slot[kPickedWord] != 0)
    found.picked = heap_ + slot[kPickedWord] % (uint64_t{1} << kWordIndexBits) * sizeof(uint64_t);
  return found;
}

Comparer::Comparer(std::shared_ptr<CudaDevice> device, ByteRange heap)
    : device_(std::move(device)),
      heap_(heap),
      queue_(device_->createQueue()),
      program_(device_->build(std::string(embedded::reconcilePtx()), {})),
      reconcile_(kernel("reconcile")),
      pages_(device_->allocateHostVisible((heap.size >> kPageShift) / 8)),
      slotsOnDevice_(device_->allocate((kSlots + 1) * sizeof(Slot), {})),
      slotsOnHost_(device_->allocateHostVisible(kSlots * sizeof(Slot))) {
  std::memset(pages_->hostBytes(), 0, pages_->extent().size);
}

void Comparer::testItself(Heap& heap) {
  constexpr size_t kBytes = 4096;
  constexpr size_t kDiffering = 1001;
  const Heap::Piece piece = heap.allocate(device_->handle(), kBytes);
  const std::shared_ptr<Memory> mirror = piece.allocateMirror();
  std::vector<std::byte> bytes(kBytes);
  queue_->write(*piece.memory, 0, bytes);
  bytes[kDiffering] = std::byte{4};
  queue_->write(*mirror, 0, bytes);
  const ByteRange range{piece.memory->address(), kBytes};
  const Findings found = run({&range, 1});
  if (found.differingWords != 1 || !found.differences.overlaps({range.offset + kDiffering, 1}))
    throw DriverError("the comparer misses a known mismatch");
}

std::shared_ptr<CudaKernel> Comparer::kernel(const std::string& name) const {
  return std::static_pointer_cast<CudaKernel>(program_->kernel(name));
}

CUstream Comparer::stream() const { return static_cast<CudaQueue&>(*queue_).stream(); }

void Comparer::noteInUse(ByteRange addresses) {
  auto* words = reinterpret_cast<uint32_t*>(pages_->hostBytes());
  const size_t last = (addresses.end() - heap_.offset) >> kPageShift;
  for (size_t page = (addresses.offset - heap_.offset) >> kPageShift; page <= last; ++page)
    words[page / kPagesPerWord] |= 1U << page % kPagesPerWord;
}

// Several waves, so that none is left half empty for long.
size_t Comparer::groupsFor(const Box& box) const {
  constexpr size_t kLeastBytesPerGroup = 16 * kThreads;
  const DeviceInfo& info = device_->info();
  return std::min(divideRoundingUp(box.span().size, kLeastBytesPerGroup),
                  size_t{2} * info.units * info.residentItems / kThreads);
}

void Comparer::launch(const Box& box, uint32_t actions, uint64_t seed, size_t slotOffset,
                      uint64_t allGroups, CUstream stream) {
  const ByteRange span = box.span();
  if (span.size == 0) return;
  reconcile_->launch(
      {byValue(span.offset), byValue(span.end()), byValue(box.width),
       byValue(box.isFlat() ? size_t{0} : box.pitch), byValue(box.rows),
       byValue(std::max(box.planeRows, box.rows)), byValue(heap_.offset), byValue(heap_.size),
       pages_, byValue(actions), byValue(seed), byValue(slotsOnDevice_->address() + slotOffset),
       byValue(allGroups), byValue(slotsOnHost_->address() + slotOffset)},
      {.global = {groupsFor(box) * kThreads, 1, 1}, .local = Extent{kThreads, 1, 1}}, stream);
}

std::shared_ptr<const Comparer::Pending> Comparer::enqueue(std::span<const Box> boxes,
                                                           uint32_t actions, CUstream stream,
                                                           uint64_t seed) {
  const Api& api = device_->api();
  auto slot = std::ranges::find(slots_, 1, &std::shared_ptr<Pending>::use_count);
  if (slot == slots_.end()) {
    if (slots_.size() == kSlots) throw DriverError("too many comparisons are waiting");
    const auto added = std::make_shared<Pending>();
    added->api_ = &api;
    added->end_ = device_->createEvent(CU_EVENT_DISABLE_TIMING);
    added->onHost_ = slotsOnHost_;
    added->offset_ = slots_.size() * sizeof(Slot);
    added->heap_ = heap_.offset;
    slot = slots_.insert(slots_.end(), added);
  }
  const std::shared_ptr<Pending> pending = *slot;
  // One that did not run whole has not cleared its findings.
  if (pending->groups_ == 0 || !pending->isPublished()) {
    api.check(
        api.cuMemsetD8Async(slotsOnDevice_->address() + pending->offset_, 0, sizeof(Slot), stream),
        "cuMemsetD8Async");
  }
  std::memset(slotsOnHost_->hostBytes() + pending->offset_, 0, sizeof(Slot));
  pending->groups_ = 0;
  for (const Box& box : boxes) pending->groups_ += groupsFor(box);
  for (const Box& box : boxes)
    launch(box, actions, seed, pending->offset_, pending->groups_, stream);
  api.check(api.cuEventRecord(pending->end_.get(), stream), "cuEventRecord");
  return pending;
}

void Comparer::enqueueRefresh(const Box& box, CUstream stream) {
  launch(box, kRefresh, 0, kSlots * sizeof(Slot), 0, stream);
}

Findings Comparer::run(std::span<const Box> boxes, uint32_t actions, uint64_t seed) {
  if (boxes.empty()) return {};
  const std::shared_ptr<const Pending> pending = enqueue(boxes, actions, stream(), seed);
  queue_->finish();
  const std::optional<Findings> found = pending->findings();
  if (!found) throw DriverError("a comparison did not run whole");
  return *found;
}

Findings Comparer::run(std::span<const ByteRange> ranges, uint32_t actions, uint64_t seed) {
  std::vector<Box> boxes(ranges.size());
  std::ranges::transform(ranges, boxes.begin(), Box::of);
  return run(boxes, actions, seed);
}

}  // namespace cuda
}  // namespace twofold
