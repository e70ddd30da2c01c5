#include "runtime/sampling/cuda/replayer.h"

#include <algorithm>
#include <numeric>

#include "device/cuda/queue.h"
#include "support/arithmetic.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view replayPtx();
std::string_view replayPtxForHopper();
}  // namespace embedded

namespace cuda {
namespace {

using sampling::kDifferences, sampling::kDifferenceWords, sampling::kDiffers, sampling::kMostGroups,
    sampling::kMostRows, sampling::kSlotWords, sampling::kVectorBytes, sampling::Row;

constexpr size_t kThreads = 256;
constexpr size_t kSlots = 32;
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

}  // namespace

Replayer::Replayer(std::shared_ptr<CudaDevice> device, size_t scratchBytes)
    : device_(std::move(device)),
      api_(&device_->api()),
      queue_(device_->createQueue()),
      program_(
          device_->build(std::string(device_->info().startsEarly ? embedded::replayPtxForHopper()
                                                                 : embedded::replayPtx()),
                         {})),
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
  launch(*restore_, stored.rows, ownStream());
  compare(stored, ownStream());
  queue_->finish();
  scratch_.giveBack(memory);
  if (differenceOf(stored).unchanged != 1) throw DriverError("a replay misses a known difference");
}

std::optional<Replayer::Stored> Replayer::store(Sample sample) {
  size_t size = 0;
  for (const ByteRange& extent : sample.extents) size += roundedUp(extent.size);
  const size_t withResults = size + size / kBytesPerResult;
  const auto places = scratch_.place(sample.extents, looseExtentsOf(sample), turn_);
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
  for (const ByteRange& extent : stored.sample.extents) {
    stored.rows.push_back({.bytes = extent.size,
                           .inProgram = extent.offset,
                           .inputs = *start + offset,
                           .results = *start + size + offset / kBytesPerResult});
    offset += roundedUp(extent.size);
  }
  place(stored, *places);
  return stored;
}

void Replayer::place(Stored& stored, const std::vector<CUdeviceptr>& places) const {
  Sample& sample = stored.sample;
  for (size_t index = 0; index < places.size(); ++index) stored.rows[index].inRing = places[index];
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

void Replayer::launch(CudaKernel& kernel, std::span<const Row> rows, CUstream stream,
                      const DeviceArguments& more) {
  for (size_t first = 0; first < rows.size(); first += kMostRows) {
    const auto some = rows.subspan(first, std::min<size_t>(rows.size() - first, kMostRows));
    DeviceArguments arguments;
    for (const auto member :
         {&Row::bytes, &Row::inProgram, &Row::inputs, &Row::results, &Row::inRing}) {
      std::array<uint64_t, kMostRows> column{};
      std::ranges::transform(some, column.begin(), member);
      arguments.push_back(byValue(column));
    }
    arguments.insert(arguments.end(), more.begin(), more.end());
    const size_t largest = std::ranges::max(some, {}, &Row::bytes).bytes;
    const size_t groups =
        std::min({divideRoundingUp(largest, kThreads * kVectorBytes), size_t{kMostGroups},
                  size_t{device_->info().units} * device_->info().residentItems / kThreads});
    kernel.launch(arguments, {.global = {groups * kThreads, 1, 1}, .local = Extent{kThreads, 1, 1}},
                  stream);
  }
}

void Replayer::takeInputs(const Stored& stored, const AddressWindows& windows, CUstream stream) {
  const UnchangedKernel* kernel = stored.sample.launch.kernel.get();
  const uint32_t seeksUnaligned = kernel && kernel->isFamiliar ? 0 : 1;
  launch(*takeInputs_, stored.rows, stream,
         {byValue(stored.slot.data()), byValue(windows.all), byValue(windows.starts),
          byValue(windows.sizes), byValue(seeksUnaligned)});
}

void Replayer::takeResults(const Stored& stored, CUstream stream) {
  launch(*takeResults_, stored.rows, stream);
}

void Replayer::compare(const Stored& stored, CUstream stream, bool flips) {
  if (std::exchange(stored.slot[kDiffers], 0) != 0)
    std::ranges::fill(stored.slot.subspan(kDifferences), 0);
  launch(*compare_, stored.rows, stream,
         {byValue(stored.slot.data()), byValue(stored.rows.front().inRing),
          byValue(flips ? stored.flip : 0)});
}

// The launch must begin while the stagger still holds the units. A second stream serves only where
// it cannot start early: on an H200, that lastingly slowed each kernel of a graph by 0.2 to 0.4 µs.
bool Replayer::replay(const Stored& stored, CUstream stream) {
  KernelCommand again = stored.sample.launch;
  const bool startsEarly = device_->info().startsEarly && !again.isCooperative();
  if (startsEarly) {
    again.attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value = {.programmaticStreamSerializationAllowed = 1}});
  }
  CUstream overlapping = startsEarly ? stream : ownStream();
  const auto markPlace = [&](CUstream marked) {
    if (overlapping != stream)
      api_->check(api_->cuEventRecord(marker_.get(), marked), "cuEventRecord");
  };
  const auto makeWait = [&](CUstream waiting) {
    if (overlapping != stream)
      api_->check(api_->cuStreamWaitEvent(waiting, marker_.get(), 0), "cuStreamWaitEvent");
  };
  const auto wholeUnit = static_cast<size_t>(
      device_->attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  constexpr uint32_t kOddSpread = 0x9e3779b9;
  launch(*restore_, stored.rows, stream);
  markPlace(stream);
  stagger_->launch(
      {byValue(staggerSeed_ += kOddSpread)},
      {.global = {device_->info().units, 1, 1}, .local = {{1, 1, 1}}, .sharedBytes = wholeUnit},
      stream);
  makeWait(overlapping);
  const CUresult status = whileUnlocked([&] { return issue(*api_, again, 1, overlapping); });
  markPlace(overlapping);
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
  launch(*restore_, stored.rows, ownStream());
  queue_->finish();
  const bool wasConfined = fence_.runOn(units, [&](CUstream stream) {
    api_->check(issue(*api_, stored.sample.launch, 1, stream), "a replay");
  });
  compare(stored, ownStream(), std::ranges::count(units, stored.flippingUnit) != 0);
  queue_->finish();
  return wasConfined ? std::optional(differenceOf(stored)) : std::nullopt;
}

Difference Replayer::run(const Stored& stored) {
  launch(*restore_, stored.rows, ownStream());
  api_->check(issue(*api_, stored.sample.launch, 1, ownStream()), "a replay");
  compare(stored, ownStream(), stored.flippingUnit.has_value());
  queue_->finish();
  return differenceOf(stored);
}

std::string Replayer::readInputs(const Stored& stored, size_t extent) {
  CudaMemory memory(stored.rows.at(extent).inputs);
  std::string bytes(stored.rows.at(extent).bytes, '\0');
  queue_->read(memory, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void Replayer::writeInputs(const Stored& stored, size_t extent, std::string_view bytes) {
  CudaMemory memory(stored.rows.at(extent).inputs);
  queue_->write(memory, 0, std::as_bytes(std::span(bytes)));
}

}  // namespace cuda
}  // namespace twofold
