#include "runtime/sampling/cuda/sampler.h"

#include <algorithm>

#include "device/cuda/queue.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

using namespace std::chrono_literals;

// A copy, a hash, a restore and a comparison, at the speed of a large GPU.
constexpr double kSecondsPerByte = 6.5 / 3e12;
constexpr double kLeastSeconds = 60e-6;

CUstream handleOf(Stream& stream) { return static_cast<CudaQueue&>(stream.queue()).stream(); }

bool await(const std::function<bool()>& condition, std::chrono::seconds patience) {
  const HostClock::time_point enough = HostClock::now() + patience;
  while (!condition()) {
    if (HostClock::now() > enough) return false;
    const Unlocked unlocked;
    std::this_thread::sleep_for(50us);
  }
  return true;
}

}  // namespace

class Sampler::Busy {
 public:
  explicit Busy(Sampler& sampler) : flag_(&sampler.isBusy_) { *flag_ = true; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { *flag_ = false; }

 private:
  bool* flag_;
};

// What is in flight may still use scratch, which therefore stays.
template <class Action>
void Sampler::attempt(const Action& action) {
  if (hasFailed_) return;
  try {
    const CurrentContext current = parts_.device->enter();
    action();
  } catch (const FaultDetected&) {
    throw;
  } catch (const Unprotectable&) {
    throw;
  } catch (const std::exception& error) {
    hasFailed_ = true;
    parts_.recorder.noteGap(formatted("the job went on unwatched on {} after an error: {}",
                                      parts_.device->info().name, error.what()));
  }
}

Sampler::Sampler(const Parts& parts)
    : parts_(parts),
      api_(&parts.device->api()),
      budget_(parts.settings.budget),
      judge_(parts.device->info(), parts.options, parts.settings, parts.recorder, parts.units,
             parts.faultToPlant) {}

void Sampler::prepareReplayer() {
  // The rest is the program's to grow into.
  constexpr size_t kFreePerScratch = 4;
  if (replayer_) return;
  size_t free = 0;
  size_t total = 0;
  if (HostClock::now() >= noScratchUntil_) {
    noScratchUntil_ = HostClock::now() + 1s;
    api_->check(api_->cuMemGetInfo(&free, &total), "cuMemGetInfo");
  }
  const size_t bytes = std::min<size_t>(parts_.settings.scratchBytes, free / kFreePerScratch);
  if (bytes < Scratch::kLeastBytes) {
    throw Unprotectable(ReasonCode::NoMemory,
                        "samples need 512 MiB of free memory on the device, and --scratch 128M");
  }
  parts_.device->beforeLoading();
  replayer_ = std::make_unique<Replayer>(parts_.device, bytes);
}

void Sampler::mark(Pending& pending, Mark which, CUstream stream) {
  if (spareEvents_.empty()) spareEvents_.push_back(parts_.device->createEvent(CU_EVENT_DEFAULT));
  pending.marks.at(which) = std::move(spareEvents_.back());
  spareEvents_.pop_back();
  api_->check(api_->cuEventRecord(pending.marks.at(which).get(), stream), "cuEventRecord");
  pending.lastMark = which;
}

bool Sampler::hasEnded(const Pending& pending) const {
  if (pending.stage == Stage::Enqueuing) return false;
  const CUresult status = api_->cuEventQuery(pending.marks.at(pending.lastMark).get());
  if (status != CUDA_ERROR_NOT_READY) api_->check(status, "waiting for a sample");
  return status == CUDA_SUCCESS;
}

bool Sampler::awaitEnd(const Pending& pending, std::chrono::seconds patience) const {
  return await([&] { return hasFailed_ || hasEnded(pending); }, patience);
}

double Sampler::secondsBetween(const Pending& pending, Mark from, Mark to) const {
  float milliseconds = 0;
  api_->check(api_->cuEventElapsedTime(&milliseconds, pending.marks.at(from).get(),
                                       pending.marks.at(to).get()),
              "cuEventElapsedTime");
  return milliseconds / 1e3;
}

// A step holds up whichever of the host and the device the job is waiting for.
void Sampler::charge(Pending& pending, double deviceSeconds, double nextAdvance) {
  const double cost = std::max(deviceSeconds, std::exchange(pending.hostSeconds, 0));
  budget_.charge(cost + nextAdvance - std::exchange(pending.advanceCharge, nextAdvance));
  pending.kernel->tally.addOverhead(static_cast<uint64_t>(cost * 1e9));
}

bool Sampler::begin(const std::shared_ptr<Stream>& stream, Request request) {
  const double estimate = kLeastSeconds + request.kernel->usualSeconds().value_or(0) +
                          kSecondsPerByte * static_cast<double>(request.sample.bytes());
  if (!isReady() || !budget_.allows(estimate)) return false;
  bool hasBegun = false;
  attempt([&] {
    const Busy busy(*this);
    prepareReplayer();
    const HostClock::time_point start = HostClock::now();
    std::optional<Replayer::Stored> stored = replayer_->store(std::move(request.sample));
    if (!stored) return;
    const auto pending =
        std::make_shared<Pending>(Pending{{std::move(*stored), request.kernel, request.number,
                                           start, 0, request.isAlone, request.hasOneThread}});
    pending->stream = stream;
    pending->mustBeAlone = request.mustBeAlone;
    pending_.push_back(pending);
    charge(*pending, 0, estimate);
    CUstream handle = handleOf(*stream);
    mark(*pending, kBegun, handle);
    replayer_->takeInputs(pending->stored, request.windows, handle);
    mark(*pending, kInputsTaken, handle);
    pending->hostSeconds = secondsSince(start);
    hasBegun = true;
  });
  isBusy_ = hasBegun;
  return hasBegun;
}

void Sampler::end(bool hasRun) {
  const Busy busy(*this);
  const std::shared_ptr<Pending> pending = pending_.back();
  attempt([&] {
    const HostClock::time_point start = HostClock::now();
    if (const std::shared_ptr<Stream> stream = hasRun ? pending->stream.lock() : nullptr) {
      CUstream handle = handleOf(*stream);
      mark(*pending, kLaunched, handle);
      replayer_->takeResults(pending->stored, handle);
      mark(*pending, kCopied, handle);
    }
    pending->hostSeconds += secondsSince(start);
    pending->stage = pending->lastMark == kCopied ? Stage::Copying : Stage::Dropped;
  });
}

void Sampler::noteWork(const Stream* stream) {
  for (const std::shared_ptr<Pending>& pending : pending_) {
    if (!pending->wasAlone || pending->stage > Stage::Copying ||
        pending->stream.lock().get() == stream) {
      continue;
    }
    attempt([&] { pending->wasAlone = hasEnded(*pending); });
  }
}

// In its own stream, a replay has only the company that its launch had.
bool Sampler::mayReplay(const Pending& pending, const std::shared_ptr<Stream>& stream) const {
  const std::shared_ptr<Stream> own = pending.stream.lock();
  if (stream && own && own != stream && HostClock::now() - pending.start < 2s) return false;
  return std::ranges::none_of(pending_, [&](const std::shared_ptr<Pending>& other) {
    return other->lastMark == kReplayed && other->stream.lock() != stream && !hasEnded(*other);
  });
}

void Sampler::startReplay(Pending& pending, const std::shared_ptr<Stream>& stream) {
  const HostClock::time_point start = HostClock::now();
  pending.seconds = secondsBetween(pending, kInputsTaken, kLaunched);
  pending.kernel->noteDuration(pending.number, pending.seconds);
  const double copying =
      secondsBetween(pending, kBegun, kInputsTaken) + secondsBetween(pending, kLaunched, kCopied);
  charge(pending, copying, copying + pending.seconds);
  std::optional<Reason> obstacle = pending.kernel->whyNot;
  if (Replayer::holdsAddresses(pending.stored)) obstacle = hiddenAddressReason();
  if (pending.mustBeAlone && !pending.wasAlone) obstacle = otherStreamsReason();
  if (obstacle) pending.countAsSkipped(*obstacle);
  if (obstacle || !budget_.allows(pending.seconds)) {
    pending.stage = Stage::Dropped;
    return;
  }
  CUstream handle = stream ? handleOf(*stream) : replayer_->ownStream();
  judge_.plantIfDue(pending);
  pending.stream = stream;
  pending.stage = Stage::Enqueuing;
  mark(pending, kReplayBegun, handle);
  const bool hasRun = replayer_->replay(pending.stored, handle);
  mark(pending, kReplayed, handle);
  pending.stage = hasRun ? Stage::Replaying : Stage::Dropped;
  pending.hostSeconds = secondsSince(start);
  if (!hasRun) pending.countAsSkipped({ReasonCode::DriverFailed, "the driver refused its replay"});
}

// The stream may be waiting for the program, so this gives up and tries again later.
void Sampler::examineIfIdle(Pending& pending, const std::shared_ptr<Stream>& stream) {
  if (stream && HostClock::now() < pending.examineAfter) return;
  const auto isReplayed = [&](const std::shared_ptr<Pending>& other) {
    return other->lastMark != kReplayed || hasEnded(*other);
  };
  const std::function<bool()> streamIsIdle = stream ? stream->queue().watchEnd() : nullptr;
  if (!await(
          [&] { return (!stream || streamIsIdle()) && std::ranges::all_of(pending_, isReplayed); },
          1s)) {
    pending.examineAfter =
        HostClock::now() + std::max<HostClock::duration>(10s, HostClock::now() - pending.start);
    return;
  }
  if (pending.stage != Stage::Differing) return;
  const HostClock::time_point start = HostClock::now();
  // Whoever would drop it waits until it is no longer in use.
  pending.stage = Stage::Enqueuing;
  judge_.examineAndRecord(*replayer_, pending);
  pending.stage = Stage::Dropped;
  charge(pending, secondsSince(start), 0);
}

// Without a stream, the program has no more work.
void Sampler::moveOn(const std::shared_ptr<Stream>& stream) {
  // Samples end in their order as a rule, so one look at each stage is enough.
  bool mayBeCopied = true;
  bool mayBeReplayed = true;
  for (auto row = pending_.begin(); row != pending_.end();) {
    Pending& pending = **row;
    if (pending.stage == Stage::Copying && mayBeCopied && mayReplay(pending, stream)) {
      mayBeCopied = hasEnded(pending);
      if (mayBeCopied) startReplay(pending, stream);
    } else if (pending.stage == Stage::Replaying && mayBeReplayed) {
      mayBeReplayed = hasEnded(pending);
      if (mayBeReplayed) {
        charge(pending, secondsBetween(pending, kReplayBegun, kReplayed), 0);
        pending.stage = Judge::isSettled(pending) ? Stage::Dropped : Stage::Differing;
      }
    }
    if (pending.stage == Stage::Differing) examineIfIdle(pending, stream);
    if (pending.stage != Stage::Dropped || !hasEnded(pending)) {
      ++row;
      continue;
    }
    charge(pending, 0, 0);
    pending.stored = {};
    // One that another thread is waiting for keeps its events.
    for (const Owned<CUevent>& event : pending.marks) {
      if (event && row->use_count() == 1) spareEvents_.push_back(event);
    }
    row = pending_.erase(row);
  }
}

void Sampler::advance(const std::shared_ptr<Stream>& stream) {
  if (!isReady() || pending_.empty()) return;
  const Busy busy(*this);
  attempt([&] { moveOn(stream); });
}

bool Sampler::hasSamplesOf(const void* module) const {
  return std::ranges::any_of(pending_, [&](const std::shared_ptr<Pending>& pending) {
    return pending->stored.sample.launch.kernel->module == module;
  });
}

void Sampler::finishSamples() {
  if (!isReady()) return;
  const Busy busy(*this);
  attempt([&] {
    const auto allHaveEnded = [&] {
      return std::ranges::all_of(pending_, [&](const auto& pending) { return hasEnded(*pending); });
    };
    for (int step = 0; step < 2 && await(allHaveEnded, 1s); ++step) moveOn(nullptr);
  });
}

// A stale word of its parameters may have made a sample copy memory that its stream does not use.
void Sampler::beforeFreeing(const RangeSet& memory, CUstream stream) {
  for (const std::shared_ptr<Pending>& pending : std::vector(pending_.begin(), pending_.end())) {
    if (pending->lastMark > kCopied ||
        std::ranges::all_of(pending->stored.sample.extents,
                            [&](ByteRange extent) { return memory.within(extent).empty(); })) {
      continue;
    }
    attempt([&] {
      const RelaxedCapture relaxed(*api_);
      awaitState([&] { return hasFailed_ || pending->stage != Stage::Enqueuing; });
      if (pending->lastMark > kCopied) return;
      if (stream) {
        api_->check(api_->cuStreamWaitEvent(stream, pending->marks.at(pending->lastMark).get(), 0),
                    "cuStreamWaitEvent");
      } else {
        awaitEnd(*pending, 30s);
      }
    });
  }
}

void Sampler::dropSamplesOf(const void* module) {
  for (const std::shared_ptr<Pending>& pending : std::vector(pending_.begin(), pending_.end())) {
    const std::shared_ptr<UnchangedKernel> kernel = pending->stored.sample.launch.kernel;
    if (!kernel || kernel->module != module) continue;
    attempt([&] {
      const RelaxedCapture relaxed(*api_);
      awaitState([&] { return hasFailed_ || pending->stage != Stage::Enqueuing; });
      if (pending->stage == Stage::Replaying && awaitEnd(*pending, 30s) &&
          pending->stage == Stage::Replaying && Judge::isSettled(*pending)) {
        pending->stage = Stage::Dropped;
      }
      if (pending->stage == Stage::Replaying || pending->stage == Stage::Differing)
        pending->kernel->tally.countUnexplained();
      if (pending->stage != Stage::Enqueuing) pending->stage = Stage::Dropped;
    });
  }
}

void Sampler::giveScratchBack() {
  if (!replayer_) return;
  awaitState([&] { return !isBusy_; });
  const CurrentContext current = parts_.device->enter();
  const RelaxedCapture relaxed(*api_);
  finishSamples();
  const Busy busy(*this);
  const auto hasStopped = [&](const std::shared_ptr<Pending>& pending) {
    const Owned<CUevent>& last = pending->marks.at(pending->lastMark);
    return pending->stage != Stage::Enqueuing &&
           api_->cuEventQuery(last.get()) != CUDA_ERROR_NOT_READY;
  };
  // After an error, the marks may not stand behind all work.
  if (hasFailed_ ? whileUnlocked(api_->cuCtxSynchronize) != CUDA_SUCCESS
                 : !await([&] { return std::ranges::all_of(pending_, hasStopped); }, 30s)) {
    return;
  }
  for (const std::shared_ptr<Pending>& pending : std::exchange(pending_, {})) {
    if (pending->stage == Stage::Differing) pending->kernel->tally.countUnexplained();
    pending->stage = Stage::Dropped;
    pending->stored = {};
    budget_.charge(-pending->advanceCharge);
  }
  noScratchUntil_ = HostClock::now() + 10s;
  replayer_.reset();
}

// The driver needs room too, for code, graphs and stacks, and cannot ask for it.
void Sampler::leaveRoom(size_t newBytes) {
  constexpr size_t kLeastFree = size_t{256} << 20;
  constexpr size_t kPlenty = size_t{4} << 30;
  if (!replayer_) return;
  // Asking takes longer than allocating. Other processes take memory too, so an answer soon ages.
  unaskedBytes_ += newBytes;
  if (lastFreeBytes_ > kPlenty && unaskedBytes_ < kLeastFree && secondsSince(lastAsked_) < 1)
    return;
  const CurrentContext current = parts_.device->enter();
  const RelaxedCapture relaxed(*api_);
  size_t total = 0;
  unaskedBytes_ = 0;
  lastAsked_ = HostClock::now();
  if (api_->cuMemGetInfo(&lastFreeBytes_, &total) == CUDA_SUCCESS && lastFreeBytes_ < kLeastFree)
    giveScratchBack();
}

Reason otherStreamsReason() {
  return {ReasonCode::SharedState,
          "other streams were at work, and its replay might wait for them for ever"};
}

}  // namespace twofold::cuda
