#include "runtime/sampling/opencl/sampler.h"

#include <algorithm>

#include <sys/resource.h>
#include <unistd.h>

#include "runtime/sampling/opencl/admission.h"
#include "runtime/sampling/opencl/events.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::opencl {

using namespace std::chrono_literals;

struct Sampler::Pending : TakenSample {
  enum class Stage : uint8_t { Launching, Copying, Replaying, Done };

  /// Whether only its own queue, which runs in order, has ever written its buffers.
  bool isAlone() const {
    const std::shared_ptr<const MemoryUser> own = stream.lock();
    return std::ranges::all_of(sample.parts, [&](const Sample::Part& part) {
      return std::ranges::all_of(part.region.allocation->uses(), [&](const Allocation::Use& use) {
        return !use.hasEverWritten || use.user.lock() == own;
      });
    });
  }

  Stage stage = Stage::Launching;
  std::unique_ptr<ScratchClaim> claim;
  std::weak_ptr<Stream> stream;
  /// The program's, until the results' copies are in it.
  QueueHandle queue;
  /// Some drivers abort when they cancel an event that nobody holds.
  std::vector<EventHandle> copies;
  EventHandle launched;
  EndTime inputsCopiedAt;
  EndTime launchedAt;
  Replayer::FirstReplay replay;
  /// What the budget has been charged for its replay beforehand.
  double advanceCharge = 0;
};

namespace {

using Stage = Sampler::Pending::Stage;

constexpr size_t kMostPending = 8;

// The program's queue need not profile, so its copies are charged at a modest speed.
double secondsToCopy(size_t bytes, const DeviceInfo& device) {
  constexpr double kLeastSeconds = 50e-6;
  return kLeastSeconds + static_cast<double>(bytes) / (device.isCpu ? 1e9 : 100e9);
}

double totalSecondsOf(const Api& api, const std::vector<EventHandle>& commands) {
  double seconds = 0;
  for (const EventHandle& command : commands) seconds += secondsOf(api, command);
  return seconds;
}

size_t freeAddressSpace() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  const size_t used = std::stoul(readFile("/proc/self/statm")) * getpagesize();
  return limit.rlim_cur - std::min(limit.rlim_cur, used);
}

// The rest is the program's to grow into. A CPU's memory is the process's own.
size_t mostScratchOn(const Api& api, cl_command_queue queue, bool isCpu) {
  auto* device = query<cl_device_id>(api.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  const auto bytes = query<cl_ulong>(api.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE);
  return std::min(bytes, isCpu ? freeAddressSpace() : bytes) / 4;
}

Reason mayWaitReason() {
  return {
      ReasonCode::SharedState,
      "it may poll a buffer that other commands write, and its replay would then wait for ever"};
}

}  // namespace

class Sampler::Busy {
 public:
  explicit Busy(Sampler& sampler) : thread_(&sampler.busyThread_) {
    *thread_ = std::this_thread::get_id();
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { thread_->reset(); }

 private:
  std::optional<std::thread::id>* thread_;
};

// The driver keeps the memory of commands that are in flight.
template <class Action>
void Sampler::attempt(const Action& action) {
  if (hasFailed_) return;
  try {
    action();
  } catch (const FaultDetected&) {
    throw;
  } catch (const std::exception& error) {
    hasFailed_ = true;
    pending_.clear();
    parts_.recorder.noteGap(formatted("the job went on unwatched on {} after an error: {}",
                                      parts_.device.info().name, error.what()));
  }
}

Sampler::Sampler(std::shared_ptr<const void> owner, const Parts& parts)
    : owner_(std::move(owner)),
      parts_(parts),
      api_(&parts.device.api()),
      budget_(parts.settings.budget),
      judge_(parts.device.info(), parts.settings, parts.alarm) {}

Sampler::~Sampler() = default;

std::shared_ptr<WatchedKernel> Sampler::watched(const std::shared_ptr<ProgramKernel>& kernel) {
  if (const auto known = kernels_.find(kernel); known != kernels_.end()) return known->second;
  std::erase_if(kernels_, [](const auto& row) { return row.first.expired(); });
  return kernels_[kernel] = std::make_shared<WatchedKernel>(
             WatchedKernel{kernel->unprotectedTally(notSampledReason())});
}

bool Sampler::isDrawn(WatchedKernel& kernel) {
  if (kernel.launchesBeforeDraw != 0) {
    --kernel.launchesBeforeDraw;
    return false;
  }
  kernel.launchesBeforeDraw = budget_.launchesBeforeDraw(kernel.tally.meanSeconds());
  return budget_.takesDraw(kernel.tally.meanSeconds()) && !busyThread_ &&
         pending_.size() != kMostPending;
}

void Sampler::charge(WatchedKernel& kernel, double seconds) {
  budget_.charge(seconds);
  kernel.tally.addOverhead(static_cast<uint64_t>(seconds * 1e9));
}

// All that may wait. Null if the sample must be left out for now.
std::shared_ptr<Sampler::Pending> Sampler::prepare(const Launch& launch,
                                                   const std::shared_ptr<WatchedKernel>& kernel) {
  const DeviceInfo& device = parts_.device.info();
  const KernelManifest* manifest = nullptr;
  try {
    manifest = &admitToSampling(*launch.kernel, device);
  } catch (const Unprotectable& why) {
    kernel->whyNot = why.reason();
    throw;
  }
  const std::shared_ptr<RewrittenKernel> code(launch.kernel, launch.kernel->rewritten());
  auto pending = std::make_shared<Pending>(Pending{
      {{Sample(code, *manifest, launch.request.arguments(*manifest), launch.request.grid())},
       kernel}});
  const size_t bytes = pending->sample.scratchBytes();
  const size_t mostBytes = std::min<size_t>(parts_.settings.scratchBytes,
                                            mostScratchOn(*api_, launch.queue, device.isCpu));
  if (bytes > parts_.settings.scratchBytes)
    throw Unprotectable(ReasonCode::NoMemory, "its buffers are too large to copy; raise --scratch");
  if (bytes > mostBytes || HostClock::now() < noScratchUntil_)
    throw Unprotectable(ReasonCode::NoMemory, "the device has too little free memory for copies");
  pending->advanceCharge = kernel->tally.meanSeconds().value_or(0) + secondsToCopy(bytes, device);
  if (!budget_.allows(pending->advanceCharge + secondsToCopy(bytes, device))) return nullptr;
  pending->claim = ScratchClaim::tryToMake(bytes, mostBytes);
  if (!pending->claim) return nullptr;
  // The program may have released what this needs by the time of the replay.
  code->original();
  if (!replayer_) {
    replayer_ = std::make_unique<Replayer>(parts_.device, launch.queue, parts_.kernels,
                                           parts_.checker, parts_.units);
  }
  return pending;
}

Sampler::Begun Sampler::copyInputs(const Launch& launch, const std::shared_ptr<Pending>& pending) {
  pending->queue = QueueHandle::retain(*api_, launch.queue);
  pending->stream = launch.stream;
  pending->start = HostClock::now();
  OpenClQueue queue(parts_.device.shared_from_this(), pending->queue);
  pending->wasAlone = !queue.outOfOrder() && pending->isAlone();
  if (!pending->wasAlone && mayPoll(*pending->sample.kernel)) throw Unprotectable(mayWaitReason());
  queue.beginSpan(launch.waitList, true);
  try {
    pending->sample.copyInputs(parts_.device, queue);
  } catch (const DriverError& error) {
    // Memory may be short just now, or the program's own call may be wrong.
    throw Unprotectable(ReasonCode::DriverFailed,
                        formatted("the driver refuses to copy its buffers ({})", error.what()));
  }
  pending->copies = queue.endSpan().all;
  pending->inputsCopiedAt = EndTime(*api_, pending->copies.back());
  charge(*pending->watched, secondsToCopy(pending->sample.scratchBytes(), parts_.device.info()));
  budget_.charge(pending->advanceCharge);
  pending_.push_back(pending);
  return {pending, pending->copies.back()};
}

std::optional<Sampler::Begun> Sampler::begin(const Launch& launch) {
  const uint64_t number = launch.kernel->numberLaunch();
  advance();
  if (hasFailed_) return std::nullopt;
  const std::shared_ptr<WatchedKernel> kernel = watched(launch.kernel);
  if (kernel->whyNot) throw Unprotectable(*kernel->whyNot);
  if (!isDrawn(*kernel)) return std::nullopt;
  const auto requireFreeQueue = [&] {
    if (launch.mayBeHeld())
      throw Unprotectable(ReasonCode::HeldByHost, "it may be waiting for a user event");
  };
  if (const std::optional<Reason> why = launch.request.obstacle()) throw Unprotectable(*why);
  if (volume(launch.request.grid().global) == 0)
    throw Unprotectable(ReasonCode::EmptyGrid, "its grid is empty");
  requireFreeQueue();
  const Busy busy(*this);
  const HostClock::time_point start = HostClock::now();
  std::optional<Begun> begun;
  std::optional<Reason> obstacle;
  attempt([&] {
    try {
      const std::shared_ptr<Pending> pending = prepare(launch, kernel);
      if (!pending) return;
      requireFreeQueue();
      pending->number = number;
      begun = copyInputs(launch, pending);
    } catch (const Unprotectable& why) {
      obstacle = why.reason();
    }
  });
  charge(*kernel, secondsSince(start));
  if (obstacle) throw Unprotectable(*obstacle);
  return begun;
}

EventHandle Sampler::end(const Begun& begun, const EventHandle& launched) {
  const std::shared_ptr<Pending> pending = begun.sample.lock();
  if (!pending) return launched;
  if (!launched) {
    drop(pending);
    return launched;
  }
  const QueueHandle handle = std::move(pending->queue);
  EventHandle last = launched;
  attempt([&] {
    const HostClock::time_point start = HostClock::now();
    cl_event after = launched.get();
    OpenClQueue queue(parts_.device.shared_from_this(), handle);
    queue.beginSpan({&after, 1}, true);
    pending->sample.copyResults(queue);
    std::ranges::move(queue.endSpan().all, std::back_inserter(pending->copies));
    api_->clFlush(handle.get());
    last = pending->copies.back();
    pending->launched = launched;
    pending->launchedAt = EndTime(*api_, launched);
    pending->stage = Stage::Copying;
    charge(*pending->watched, secondsSince(start));
  });
  return last;
}

// Says whether its copies have ended.
bool Sampler::startReplay(Pending& pending, std::chrono::seconds patience) {
  const Progress copied = awaitEnd(*api_, pending.copies.back(), patience);
  if (copied == Progress::UnderWay) return false;
  pending.stage = Stage::Done;
  if (copied == Progress::Failed) return true;
  const HostClock::time_point start = HostClock::now();
  WatchedKernel& kernel = *pending.watched;
  pending.wasAlone = pending.wasAlone && pending.isAlone();
  std::optional<Reason> obstacle = kernel.whyNot;
  if (!pending.wasAlone && mayPoll(*pending.sample.kernel)) obstacle = mayWaitReason();
  if (obstacle) {
    pending.countAsSkipped(*obstacle);
    return true;
  }
  // Its kernel may never have been timed, or only in shorter launches.
  const std::chrono::duration<double> taken =
      pending.launchedAt.get() - pending.inputsCopiedAt.get();
  if (!budget_.allows(taken.count())) return true;
  if (!replayer_->sides()[0].empty() && !kernel.replaysUnchanged) replayer_->planPlacement(pending);
  judge_.plantIfDue(*replayer_, pending);
  pending.replay = replayer_->enqueueFirst(pending);
  pending.stage = Stage::Replaying;
  charge(kernel, secondsSince(start));
  return true;
}

// Says whether its replay has ended.
bool Sampler::takeVerdict(Pending& pending, std::chrono::seconds patience) {
  if (awaitEnd(*api_, pending.replay.digests->event(), patience) == Progress::UnderWay)
    return false;
  const HostClock::time_point start = HostClock::now();
  const double replaying = totalSecondsOf(*api_, pending.replay.kernels);
  const double launching = secondsOf(*api_, pending.launched);
  pending.seconds = launching > 0 ? launching : replaying;
  pending.watched->tally.addTiming(static_cast<uint64_t>(pending.seconds * 1e9));
  charge(*pending.watched, replaying + totalSecondsOf(*api_, pending.replay.commands));
  pending.stage = Stage::Done;
  judge_.record(*replayer_, pending, pending.replay);
  charge(*pending.watched, secondsSince(start));
  return true;
}

void Sampler::drop(const std::shared_ptr<Pending>& pending) {
  budget_.charge(-std::exchange(pending->advanceCharge, 0));
  pending_.remove(pending);
}

void Sampler::moveOn(bool waits) {
  // The program's launches may be waiting for the program.
  std::chrono::seconds forCopies = waits ? 2s : 0s;
  std::chrono::seconds forReplays = waits ? Replayer::kPatience : 0s;
  // A copy, since the list may change during a wait.
  for (const std::shared_ptr<Pending>& pending : std::vector(pending_.begin(), pending_.end())) {
    if (pending->stage == Stage::Copying && !startReplay(*pending, forCopies)) forCopies = 0s;
    if (pending->stage == Stage::Replaying && !takeVerdict(*pending, forReplays)) forReplays = 0s;
    if (pending->stage == Stage::Done) drop(pending);
  }
}

void Sampler::advance() {
  if (busyThread_ || pending_.empty()) return;
  const Busy busy(*this);
  attempt([&] { moveOn(false); });
}

void Sampler::finishSamples() {
  // A signal's handler may end the process in the middle of a step.
  if (pending_.empty() || busyThread_ == std::this_thread::get_id()) return;
  awaitState([&] { return !busyThread_; });
  const Busy busy(*this);
  attempt([&] { moveOn(true); });
  for (const std::shared_ptr<Pending>& pending : std::exchange(pending_, {})) drop(pending);
}

void Sampler::giveScratchBack() {
  noScratchUntil_ = HostClock::now() + 10s;
  finishSamples();
}

void Sampler::noteOtherWriters() {
  for (const std::shared_ptr<Pending>& pending : pending_) {
    if (pending->stage <= Stage::Copying)
      pending->wasAlone = pending->wasAlone && pending->isAlone();
  }
}

}  // namespace twofold::opencl
