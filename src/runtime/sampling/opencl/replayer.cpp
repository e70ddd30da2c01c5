#include "runtime/sampling/opencl/replayer.h"

#include <algorithm>

#include "device/clock.h"
#include "device/words.h"
#include "manifest/control_block.h"
#include "runtime/kernels/argument_list.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/sampling/opencl/events.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace twofold::embedded {
std::string_view sampleDigestSource();
}  // namespace twofold::embedded

namespace twofold::opencl {
using namespace layout;
namespace {

constexpr size_t kDigestWords = std::tuple_size_v<Digest>;
constexpr size_t kWordBytes = sizeof(uint32_t);

QueueHandle createProfilingQueue(const Api& api, cl_command_queue like) {
  cl_int status = CL_SUCCESS;
  QueueHandle queue(api, api.clCreateCommandQueue(
                             query<cl_context>(api.clGetCommandQueueInfo, like, CL_QUEUE_CONTEXT),
                             query<cl_device_id>(api.clGetCommandQueueInfo, like, CL_QUEUE_DEVICE),
                             CL_QUEUE_PROFILING_ENABLE, &status));
  check(status, "clCreateCommandQueue");
  return queue;
}

std::shared_ptr<Memory> upload(Device& device, std::span<const uint32_t> words) {
  return device.allocate(words.size_bytes(), std::as_bytes(words));
}

// The job goes on using quarantined units, so replays must too. Bad units on both sides would pass
// for nondeterminism.
ReplicaUnits sidesOf(const Device& device, std::vector<uint32_t> good) {
  const DeviceInfo& info = device.info();
  const bool hasDenseIds = info.isCpu || info.target.architecture == Architecture::Nvidia;
  ReplicaUnits sides;
  for (uint32_t unit = 0; hasDenseIds && unit < std::min(info.units, info.unitLimit); ++unit) {
    if (!std::ranges::binary_search(good, unit)) sides[1].push_back(unit);
  }
  const size_t half = (good.size() + sides[1].size() + 1) / 2;
  std::ranges::sort(good, {},
                    [&](uint32_t unit) { return std::pair(device.clusterOf(unit), unit); });
  for (const uint32_t unit : good) {
    const bool isFirst =
        sides[0].size() < half || device.clusterOf(sides[0].back()) == device.clusterOf(unit);
    sides.at(isFirst ? 0 : 1).push_back(unit);
  }
  return sides[0].empty() || sides[1].empty() ? ReplicaUnits{} : sides;
}

// As the program gave it, or any that fits if the kernel cannot tell.
std::optional<Extent> groupSizeOf(const Sample& sample, const DeviceInfo& device) {
  if (sample.grid.local) return sample.grid.local;
  const KernelManifest& manifest = sample.kernel->manifest({});
  if (manifest.observesGroups || manifest.requiredGroupSize[0] != 0) return std::nullopt;
  return chooseGroupSize(sample.grid.global, device);
}

Digest digestIn(const std::vector<uint32_t>& words, size_t place) {
  Digest digest{};
  std::ranges::copy(std::span(words).subspan(place * kDigestWords, kDigestWords), digest.begin());
  return digest;
}

}  // namespace

Download::Download(const Api& api, cl_command_queue queue, Memory& memory, size_t first,
                   size_t count)
    : api_(&api), words_(std::make_unique<std::vector<uint32_t>>(count)) {
  cl_event done = nullptr;
  check(api.clEnqueueReadBuffer(queue, static_cast<cl_mem>(memory.handle()), CL_FALSE,
                                first * kWordBytes, count * kWordBytes, words_->data(), 0, nullptr,
                                &done),
        "clEnqueueReadBuffer");
  event_ = EventHandle(api, done);
  api.clFlush(queue);
}

Download::~Download() {
  cl_int status = CL_QUEUED;
  api_->clGetEventInfo(event_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                       nullptr);
  // NOLINTNEXTLINE(bugprone-unused-return-value): the driver may yet write them
  if (status > CL_COMPLETE) words_.release();
}

const std::vector<uint32_t>& Download::words() const {
  const Progress progress = awaitEnd(*api_, event_, Replayer::kPatience);
  if (progress == Progress::Complete) return *words_;
  throw DriverError(progress == Progress::Failed ? "a replay has failed"
                                                 : "a replay did not end in time");
}

Digest Replayer::FirstReplay::ofProgram() const { return digestIn(digests->words(), 0); }

Digest Replayer::FirstReplay::ofReplay() const { return digestIn(digests->words(), 1); }

std::string Replayer::whyUnitsAreUnknown(const DeviceInfo& device) {
  if (!device.hasUnitIds()) return "Twofold cannot read this device's unit ids";
  if (device.units < 2) return "the device has one compute unit";
  if (device.isCpu && environmentValue("POCL_AFFINITY") != "1")
    return "the driver's threads move between cores; PoCL pins them with POCL_AFFINITY=1";
  return "";
}

Replayer::Replayer(OpenClDevice& device, cl_command_queue programsQueue, KernelStore& store,
                   Checker& checker, Units& units)
    : device_(&device),
      checker_(&checker),
      handle_(createProfilingQueue(device.api(), programsQueue)),
      queue_(device.shared_from_this(), handle_),
      digests_(device.allocate(2 * sizeof(Digest), {})) {
  const std::unique_ptr<DeviceProgram> program =
      store.build(device, std::string(embedded::sampleDigestSource()));
  addToDigest_ = program->kernel("add_to_digest");
  flipBit_ = program->kernel("flip_bit");
  leaveJunk_ = program->kernel("leave_junk");
  // A GPU would set that much memory aside for each thread that it can hold.
  if (device.info().isCpu) leaveJunkOnStack_ = program->kernel("leave_junk_on_stack");
  if (!whyUnitsAreUnknown(device.info()).empty()) return;
  sides_ = sidesOf(device, units.goodUnits());
  sideTables_ = {sideTableFor(sides_[0]), sideTableFor(sides_[1])};
}

void Replayer::planPlacement(Subject& subject) const try {
  if (subject.plan) return;
  const Sample& sample = subject.sample;
  const std::optional<Extent> size = groupSizeOf(sample, device_->info());
  if (!size) return;
  Extent groups{};
  for (size_t dimension = 0; dimension < 3; ++dimension) {
    if (sample.grid.global.at(dimension) % size->at(dimension) != 0) return;
    groups.at(dimension) = sample.grid.global.at(dimension) / size->at(dimension);
  }
  if (volume(groups) > INT32_MAX) return;
  LaunchPlan plan{.kernel = sample.kernel,
                  .shape = kSelfPlaced,
                  .originalGrid = sample.grid,
                  .groupSize = *size,
                  .chunking = chunkForSelfPlacement(groups, volume(*size), device_->info())};
  // Only the primary runs, so no twin is ever used.
  for (const DeviceArgument& value : sample.replayArguments()) {
    PlannedArgument& argument = plan.arguments.emplace_back();
    argument.value = argument.twin = value;
  }
  placeItself(plan, device_->info());
  subject.plan = std::move(plan);
} catch (const Unprotectable&) {
  // It can still run as it is.
  return;
}

std::shared_ptr<Memory> Replayer::sideTableFor(std::span<const uint32_t> units) const {
  std::vector<uint32_t> table(kMaxUnits, kSideExcluded);
  for (const uint32_t unit : units) table.at(unit) = 0;
  return upload(*device_, table);
}

// Without a table, every unit draws tickets.
void Replayer::prepareSite(const LaunchPlan& plan, Memory* sideTable, uint32_t firstChunk) {
  if (!site_.control)
    site_ = {checker_->createControlBlock({}, 1), nullptr, checker_->slotOffset(0), 1};
  if (plan.chunking.chunks > recordedChunks_) {
    site_.records = checker_->createRecords(plan.chunking.chunks);
    recordedChunks_ = plan.chunking.chunks;
  }
  zeroWords(queue_, *site_.control, 0, kProbes);
  zeroWords(queue_, *site_.control, site_.slot, checker_->slotWords());
  if (sideTable)
    queue_.copy(*sideTable, 0, *site_.control, kSideTable * kWordBytes, kMaxUnits * kWordBytes);
  if (firstChunk != 0) {
    queue_.copy(*upload(*device_, {&firstChunk, 1}), 0, *site_.control,
                (site_.slot + kTickets) * kWordBytes, kWordBytes);
  }
}

void Replayer::restore(const Sample& sample) {
  for (const Sample::Part& part : sample.parts) {
    if (part.isWritten) queue_.copy(*part.inputs, 0, *part.results, 0, part.region.range.size);
  }
}

void Replayer::plantIfHit(Subject& subject, std::span<const uint32_t> units, bool isFirst) {
  std::optional<PlantedFault>& fault = subject.fault;
  if (!fault || !(fault->unit ? std::ranges::count(units, *fault->unit) != 0 : isFirst)) return;
  const auto written = std::ranges::find_if(subject.sample.parts, &Sample::Part::isWritten);
  queue_.launch(*flipBit_, argumentList(written->results, fault->bit), {.local = Extent{1, 1, 1}});
  if (!fault->keepsItsBit) ++fault->bit;
}

void Replayer::enqueueDigest(const Sample& sample, size_t place) {
  constexpr size_t kLeastBytesPerItem = 1024;
  const DeviceInfo& info = device_->info();
  const size_t group = info.isCpu ? 1 : std::min<size_t>(info.maxGroupSize, 64);
  const size_t mostGroups = size_t{16} * info.units;
  zeroWords(queue_, *digests_, place * kDigestWords, kDigestWords);
  uint32_t salt = 0;
  for (const Sample::Part& part : sample.parts) {
    if (!part.isWritten) continue;
    const size_t bytes = part.region.range.size;
    const size_t groups = std::min(mostGroups, divideRoundingUp(bytes, kLeastBytesPerItem * group));
    const auto first = static_cast<uint32_t>(place * kDigestWords + (part.hasAtomics ? 2 : 0));
    salt += 0x632BE5AB;
    queue_.launch(
        *addToDigest_,
        argumentList(part.results, uint64_t{bytes}, salt, uint32_t{info.isCpu}, digests_, first),
        {.global = {groups * group, 1, 1}, .local = Extent{group, 1, 1}});
  }
}

std::unique_ptr<Download> Replayer::download(Memory& memory, size_t first, size_t count) const {
  return std::make_unique<Download>(device_->api(), handle_.get(), memory, first, count);
}

Digest Replayer::awaitDigest(const Sample& sample) {
  enqueueDigest(sample, 0);
  return digestIn(download(*digests_, 0, kDigestWords)->words(), 0);
}

Replayer::FirstReplay Replayer::enqueueFirst(Subject& subject) {
  const Sample& sample = subject.sample;
  const std::optional<uint32_t> hit = subject.fault ? subject.fault->unit : std::nullopt;
  const size_t side = hit ? std::ranges::count(sides_[1], *hit) : replays_++ % 2;
  FirstReplay replay;
  const auto timed = [&](std::vector<EventHandle>& events, const auto& enqueue) {
    queue_.beginSpan({}, true);
    enqueue();
    std::ranges::move(queue_.endSpan().all, std::back_inserter(events));
  };
  timed(replay.commands, [&] {
    enqueueDigest(sample, 0);
    restore(sample);
    if (subject.plan) prepareSite(*subject.plan, sideTables_.at(side).get(), 0);
  });
  timed(replay.kernels, [&] {
    if (!subject.plan)
      return queue_.launch(sample.kernel->original(), sample.replayArguments(), sample.grid);
    enqueueReplicas(queue_, *subject.plan, site_, checker_->observer());
    // No group may have landed on the side, so any unit takes the tickets that are left.
    zeroWords(queue_, *site_.control, kSideTable, kMaxUnits);
    enqueueReplicas(queue_, *subject.plan, site_, checker_->observer());
  });
  timed(replay.commands, [&] {
    plantIfHit(subject, sides_.at(side), true);
    enqueueDigest(sample, 1);
  });
  replay.digests = download(*digests_, 0, 2 * kDigestWords);
  return replay;
}

Digest Replayer::runUnchanged(Subject& subject) {
  const Sample& sample = subject.sample;
  restore(sample);
  queue_.launch(sample.kernel->original(), sample.replayArguments(), sample.grid);
  return awaitDigest(sample);
}

void Replayer::leaveJunk() {
  // Some drivers keep a little for themselves.
  constexpr size_t kReserved = 256;
  const Api& api = device_->api();
  const DeviceInfo& info = device_->info();
  auto* device = query<cl_device_id>(api.clGetCommandQueueInfo, handle_.get(), CL_QUEUE_DEVICE);
  const size_t bytes =
      query<cl_ulong>(api.clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE) - kReserved;
  const size_t group = info.isCpu ? 1 : std::min<size_t>(info.maxGroupSize, 64);
  const Grid everyUnit{.global = {16 * group * info.units, 1, 1}, .local = Extent{group, 1, 1}};
  const auto words = static_cast<uint32_t>(bytes / kWordBytes);
  queue_.launch(*leaveJunk_, argumentList(LocalBytes{bytes}, words, ++junk_), everyUnit);
  if (leaveJunkOnStack_) queue_.launch(*leaveJunkOnStack_, argumentList(junk_), everyUnit);
}

bool Replayer::keptTo(std::span<const uint32_t> units, uint32_t first, uint32_t end) {
  const std::unique_ptr<Download> records =
      download(*site_.records, size_t{first} * kRecordWords, size_t{end - first} * kRecordWords);
  const std::vector<uint32_t>& words = records->words();
  for (size_t record = 0; record < words.size(); record += kRecordWords) {
    if (std::ranges::count(units, words[record + kFirstUnit]) == 0 ||
        std::ranges::count(units, words[record + kLastUnit]) == 0) {
      return false;
    }
  }
  return true;
}

std::optional<Digest> Replayer::runOn(Subject& subject, std::span<const uint32_t> units,
                                      uint32_t first, uint32_t end) {
  constexpr size_t kMostGroups = size_t{1} << 15;
  constexpr int kMostAttempts = 200;
  LaunchPlan plan = *subject.plan;
  plan.chunking.chunks = end;
  restore(subject.sample);
  prepareSite(plan, units.empty() ? nullptr : sideTableFor(units).get(), first);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    enqueueReplicas(queue_, plan, site_, checker_->observer());
    if (download(*site_.control, site_.slot + kTickets, 1)->words().front() >= end) {
      if (!units.empty() && !keptTo(units, first, end)) break;
      if (first == 0) plantIfHit(subject, units, false);
      return awaitDigest(subject.sample);
    }
    // The other units have taken all groups before one of these was free.
    if (plan.chunking.residentGroups < kMostGroups) plan.chunking.residentGroups *= 4;
  }
  return std::nullopt;
}

Digest Replayer::digestOfInputs(const Sample& sample) {
  restore(sample);
  return awaitDigest(sample);
}

}  // namespace twofold::opencl
