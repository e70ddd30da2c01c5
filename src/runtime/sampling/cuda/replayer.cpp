#include "runtime/sampling/cuda/replayer.h"

#include <algorithm>
#include <numeric>

#include "device/cuda/queue.h"
#include "runtime/sampling/cuda/replay_layout.h"
#include "support/arithmetic.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view replayPtx();
}

namespace cuda {
namespace {

using sampling::kBytes, sampling::kColumns, sampling::kDifferences, sampling::kDifferenceWords,
    sampling::kDiffers, sampling::kInputs, sampling::kMostGroups, sampling::kRows,
    sampling::kSlotWords, sampling::kVectorBytes;

constexpr size_t kSlots = 32;
constexpr size_t kThreads = 256;
constexpr size_t kBytesPerResult = kVectorBytes / sizeof(uint32_t);

size_t roundedUp(size_t bytes) {
  constexpr size_t kAlignment = 1024;
  return divideRoundingUp(bytes, kAlignment) * kAlignment;
}

std::vector<bool> looseExtentsOf(const Sample& sample) {
  std::vector<bool> loose(sample.extents.size(), true);
  for (const Sample::Pointer& pointer : sample.pointers) {
    if (pointer.isDoubtful) loose[pointer.extent] = false;
  }
  return loose;
}

std::span<uint64_t> rowOf(const Replayer::Stored& stored, size_t extent) {
  return stored.slot.subspan(kRows + extent * kColumns, kColumns);
}

}  // namespace

Replayer::Replayer(std::shared_ptr<CudaDevice> device, size_t scratchBytes)
    : device_(std::move(device)),
      api_(&device_->api()),
      queue_(device_->createQueue()),
      program_(device_->build(std::string(embedded::replayPtx()), {})),
      takeInputs_(kernel("take_inputs")),
      takeResults_(kernel("take_results")),
      restore_(kernel("restore_inputs")),
      compare_(kernel("compare_results")),
      stagger_(kernel("stagger")),
      fence_(*device_, kernel("fence"), *queue_),
      marker_(device_->createEvent(CU_EVENT_DISABLE_TIMING)),
      slots_(device_->allocateHostVisible(kSlots * kSlotWords * sizeof(uint64_t))),
      freeSlots_(kSlots),
      scratch_(*api_, device_->handle(), scratchBytes) {
  std::fill_n(slots_->hostBytes(), slots_->extent().size, std::byte{});
  std::iota(freeSlots_.begin(), freeSlots_.end(), 0);
  testItself();
}

std::shared_ptr<CudaKernel> Replayer::kernel(const char* name) const {
  return std::static_pointer_cast<CudaKernel>(program_->kernel(name));
}

CUstream Replayer::ownStream() const { return static_cast<CudaQueue&>(*queue_).stream(); }

// A piece of the pool stands for the program's memory, and a fill for its launch.
void Replayer::testItself() {
  constexpr size_t kSize = 4096;
  const ByteRange memory{scratch_.take(kSize).value_or(0), kSize};
  const auto fill = [&](size_t offset, size_t size, unsigned char value) {
    api_->check(api_->cuMemsetD8Async(memory.offset + offset, value, size, ownStream()), "a fill");
  };
  const Stored stored = store({.extents = {memory}}).value_or(Stored{});
  fill(0, kSize, 1);
  takeInputs(stored, {}, ownStream());
  fill(kSize / 3, 1, 3);
  takeResults(stored, ownStream());
  launch(*restore_, stored, ownStream());
  compare(stored, ownStream());
  queue_->finish();
  scratch_.giveBack(memory);
  if (differenceOf(stored).unchanged != 1) throw DriverError("a replay misses a known difference");
}

std::optional<Replayer::Stored> Replayer::store(Sample sample) {
  size_t size = 0;
  for (const ByteRange& extent : sample.extents) size += roundedUp(extent.size);
  const size_t withResults = size + size / kBytesPerResult;
  const auto places = sample.extents.size() <= sampling::kMostExtents
                          ? scratch_.place(sample.extents, looseExtentsOf(sample), turn_)
                          : std::nullopt;
  if (!places || withResults > scratch_.poolBytes()) {
    throw Unprotectable(
        ReasonCode::NoMemory,
        formatted("its memory does not fit into {} MiB; raise --scratch", scratch_.bytes() >> 20));
  }
  const std::optional<CUdeviceptr> start =
      freeSlots_.empty() ? std::nullopt : scratch_.take(withResults);
  if (!start) return std::nullopt;
  const size_t slot = freeSlots_.back();
  freeSlots_.pop_back();
  Stored stored{std::move(sample),
                {reinterpret_cast<uint64_t*>(slots_->hostBytes()) + slot * kSlotWords, kSlotWords},
                {nullptr, [this, slot, taken = ByteRange{*start, withResults}](void*) {
                   freeSlots_.push_back(slot);
                   scratch_.giveBack(taken);
                 }}};
  stored.slot[sampling::kHoldsAddresses] = 0;
  size_t offset = 0;
  for (size_t index = 0; const ByteRange& extent : stored.sample.extents) {
    const std::span<uint64_t> row = rowOf(stored, index++);
    row[kBytes] = extent.size;
    row[sampling::kInProgram] = extent.offset;
    row[kInputs] = *start + offset;
    row[sampling::kResults] = *start + size + offset / kBytesPerResult;
    offset += roundedUp(extent.size);
  }
  place(stored, *places);
  return stored;
}

void Replayer::place(Stored& stored, const std::vector<CUdeviceptr>& places) const {
  Sample& sample = stored.sample;
  for (size_t index = 0; index < places.size(); ++index)
    rowOf(stored, index)[sampling::kInRing] = places[index];
  sample.launch.shadowWords = sample.launch.parameters.words;
  for (const auto& [word, extent, isDoubtful] : sample.pointers)
    sample.launch.shadowWords[word] += places[extent] - sample.extents[extent].offset;
}

void Replayer::relocate(Stored& stored) {
  if (const auto places =
          scratch_.place(stored.sample.extents, looseExtentsOf(stored.sample), ++turn_))
    place(stored, *places);
  const ByteRange ring = scratch_.ring();
  api_->check(api_->cuMemsetD8Async(ring.offset, 0, ring.size, ownStream()), "clearing scratch");
}

void Replayer::launch(CudaKernel& kernel, const Stored& stored, CUstream stream,
                      DeviceArguments more) {
  const std::vector<ByteRange>& extents = stored.sample.extents;
  const size_t largest = std::ranges::max(extents, {}, &ByteRange::size).size;
  const size_t groups =
      std::min({divideRoundingUp(largest, kThreads * kVectorBytes), size_t{kMostGroups},
                size_t{device_->info().units} * device_->info().residentItems / kThreads});
  more.insert(more.begin(),
              {byValue(stored.slot.data()), byValue(static_cast<uint32_t>(extents.size()))});
  kernel.launch(more, {.global = {groups * kThreads, 1, 1}, .local = Extent{kThreads, 1, 1}},
                stream);
}

void Replayer::takeInputs(const Stored& stored, const AddressWindows& windows, CUstream stream) {
  const UnchangedKernel* kernel = stored.sample.launch.kernel.get();
  const uint32_t seeksUnaligned = kernel && kernel->isFamiliar ? 0 : 1;
  launch(*takeInputs_, stored, stream,
         {byValue(windows.all), byValue(windows.starts), byValue(windows.sizes),
          byValue(seeksUnaligned)});
}

void Replayer::takeResults(const Stored& stored, CUstream stream) {
  launch(*takeResults_, stored, stream);
}

void Replayer::compare(const Stored& stored, CUstream stream, bool flips) {
  if (std::exchange(stored.slot[kDiffers], 0) != 0)
    std::ranges::fill(stored.slot.subspan(kDifferences), 0);
  launch(*compare_, stored, stream, {byValue(flips ? stored.flip : 0)});
}

// The launch must begin while the stagger still holds the units, so it goes on a second stream.
bool Replayer::replay(const Stored& stored, CUstream stream) {
  const auto makeWait = [&](CUstream waiting) {
    api_->check(api_->cuStreamWaitEvent(waiting, marker_.get(), 0), "cuStreamWaitEvent");
  };
  const auto wholeUnit = static_cast<size_t>(
      device_->attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  constexpr uint32_t kOddSpread = 0x9e3779b9;
  launch(*restore_, stored, stream);
  api_->check(api_->cuEventRecord(marker_.get(), stream), "cuEventRecord");
  stagger_->launch(
      {byValue(staggerSeed_ += kOddSpread)},
      {.global = {device_->info().units, 1, 1}, .local = {{1, 1, 1}}, .sharedBytes = wholeUnit},
      stream);
  makeWait(ownStream());
  const CUresult status =
      whileUnlocked([&] { return issue(*api_, stored.sample.launch, 1, ownStream()); });
  api_->check(api_->cuEventRecord(marker_.get(), ownStream()), "cuEventRecord");
  makeWait(stream);
  compare(stored, stream, true);
  return status == CUDA_SUCCESS;
}

bool Replayer::holdsAddresses(const Stored& stored) {
  return stored.slot[sampling::kHoldsAddresses] != 0;
}

Difference Replayer::differenceOf(const Stored& stored) {
  Difference all;
  for (size_t group = 0; stored.slot[kDiffers] != 0 && group < kMostGroups; ++group) {
    const std::span<uint64_t> one = stored.slot.subspan(kDifferences + group * kDifferenceWords);
    all.changed += one[sampling::kChanged];
    all.unchanged += one[sampling::kUnchanged];
    all.digest += one[sampling::kDigest];
  }
  return all;
}

std::optional<Difference> Replayer::runOn(const Stored& stored, std::span<const uint32_t> units) {
  launch(*restore_, stored, ownStream());
  queue_->finish();
  const bool wasConfined = fence_.runOn(units, [&](CUstream stream) {
    api_->check(issue(*api_, stored.sample.launch, 1, stream), "a replay");
  });
  compare(stored, ownStream(), std::ranges::count(units, stored.flippingUnit) != 0);
  queue_->finish();
  return wasConfined ? std::optional(differenceOf(stored)) : std::nullopt;
}

Difference Replayer::run(const Stored& stored) {
  launch(*restore_, stored, ownStream());
  api_->check(issue(*api_, stored.sample.launch, 1, ownStream()), "a replay");
  compare(stored, ownStream(), stored.flippingUnit.has_value());
  queue_->finish();
  return differenceOf(stored);
}

std::string Replayer::readInputs(const Stored& stored, size_t extent) {
  CudaMemory memory(rowOf(stored, extent)[kInputs]);
  std::string bytes(rowOf(stored, extent)[kBytes], '\0');
  queue_->read(memory, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void Replayer::writeInputs(const Stored& stored, size_t extent, std::string_view bytes) {
  CudaMemory memory(rowOf(stored, extent)[kInputs]);
  queue_->write(memory, 0, std::as_bytes(std::span(bytes)));
}

}  // namespace cuda
}  // namespace twofold
