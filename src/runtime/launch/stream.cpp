#include "runtime/launch/stream.h"

#include <algorithm>

#include "runtime/check/caught_faults.h"
#include "runtime/launch/checkpoint.h"
#include "runtime/launch/mirror_use.h"
#include "support/text.h"

namespace twofold {
namespace {

// This many launches can be in flight; the next waits for their verdicts.
constexpr uint32_t kSlots = 1024;
// How long Twofold waits for work that may be waiting for the program.
constexpr std::chrono::seconds kPatience{1};

bool needsVerdictAtOnce(const LaunchPlan& plan, const Options& options) {
  // Whether it fired decides whether a later launch may have it.
  const bool faultMayMoveOn = plan.fault && plan.fault->kernel.empty() && !plan.fault->permanent;
  // Unchanged code heeds no halt, so none may be behind a launch that is to be survived.
  const bool cannotHalt =
      plan.hasShadow() && !plan.heedsHalt() &&
      (options.checkpoint || options.onMismatch == Policy::Continue || isInCheckedBlock());
  // Whether a write escaped decides whether later launches can trust the mirrors.
  return faultMayMoveOn || cannotHalt || plan.mayEscape || plan.usesUnfollowedMemory;
}

void pauseBriefly() {
  whileUnlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(20)); });
}

}  // namespace

Stream::Stream(std::shared_ptr<const void> owner, const Parts& parts,
               std::unique_ptr<FaultHandler> faultHandler, std::unique_ptr<Queue> queue, Mode mode)
    : owner_(std::move(owner)),
      mirrors_(&parts.mirrors),
      observers_(&parts.observers),
      mode_(mode),
      faultHandler_(std::move(faultHandler)),
      slots_(parts.checker, parts.units, mode == Mode::Shared ? kSlots : 1),
      verdicts_(std::move(queue), slots_, parts.checker, parts.recorder, parts.options),
      history_(parts.mirrors, parts.summer, parts.options),
      track_{parts.options,      parts.recorder,  parts.checker, parts.units,
             parts.mirrors,      parts.witnesses, history_,      parts.summer,
             parts.faultToPlant, slots_,          verdicts_,     *faultHandler_} {}

bool Stream::isIsolated(const LaunchPlan& plan) const {
  return mode_ == Mode::Shared &&
         std::ranges::any_of(*observers_, [&](auto* observer) { return observer->isolates(plan); });
}

bool Stream::needsCheckpoint(const LaunchPlan& plan) const {
  return track_.options.checkpoint && plan.inPlace && mode_ == Mode::Shared;
}

// Protection comes before recovery.
void Stream::attachMirrorsMakingRoom(LaunchPlan& plan) try {
  attachMirrors(plan, *mirrors_);
  if (plan.shape.logs() && !plan.log.memory)
    plan.log.memory = mirrors_->logFor(mode_ == Mode::Shared ? this : nullptr, plan.log.bytes);
} catch (const Unprotectable& why) {
  if (why.code() != ReasonCode::NoMemory || !mirrors_->dropCopies()) throw;
  verdicts_.settle();
  attachMirrorsMakingRoom(plan);
}

// Waits for one thing that stands in the launch's way, if there is any. Then all must be looked at
// again, because other threads went on meanwhile.
bool Stream::waitedFor(const LaunchPlan& plan, bool needsEmptyQueue) {
  if (!verdicts_.turn().isFree()) {
    verdicts_.turn().awaitFree();
    return true;
  }
  throwIfFailed();
  OpaqueWork& opaque = *mirrors_->opaqueWork;
  opaque.needsPreparation();
  if (ranKernelThatMayWait_ && lookedForHold()) return true;
  if (holdLasts()) {
    awaitRelease();
    return true;
  }
  // Unchanged code would run on the results of a launch that failed or is unfinished.
  if (hasPendingLaunch() &&
      (needsEmptyQueue || slots_.isFull() || (lastHeedsHalt_ && !plan.heedsHalt()))) {
    verdicts_.settle();
    return true;
  }
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region || mode_ == Mode::Isolated) continue;
    const std::shared_ptr<Allocation>& allocation = argument.region.allocation;
    if (const std::shared_ptr<MemoryUser> other =
            allocation->conflictWith(argument.isModified() ? Access::Write : Access::Read, this)) {
      other->settle();
      return true;
    }
    if (!argument.mirrored) continue;
    for (const Allocation::Use& use : allocation->uses()) {
      const std::shared_ptr<MemoryUser> writer = use.hasForeignWrite ? use.user.lock() : nullptr;
      if (!writer || writer.get() == this) continue;
      if (writer->lookedForHold()) return true;
      if (!writer->isHeld()) continue;
      writer->awaitRelease();
      return true;
    }
    for (const Activity* writes : {&allocation->foreignWrites, &opaque.calls}) {
      if (writes->isIdle()) continue;
      writes->awaitIdle();
      return true;
    }
  }
  return false;
}

// A write to another part of a buffer must not land between the replicas.
void Stream::orderAfterForeignWrites(const LaunchPlan& plan) {
  std::vector<std::shared_ptr<MemoryUser>> writers;
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.mirrored) continue;
    for (Allocation::Use& use : argument.region.allocation->uses()) {
      if (!std::exchange(use.hasForeignWrite, false)) continue;
      std::shared_ptr<MemoryUser> writer = use.user.lock();
      if (writer && std::ranges::count(writers, writer) == 0) writers.push_back(std::move(writer));
    }
  }
  for (const std::shared_ptr<MemoryUser>& writer : writers) queue().waitFor(writer->queue());
}

Journal::Tally Stream::submit(LaunchPlan&& plan, CommandBracket& bracket) {
  const bool isolated = isIsolated(plan);
  try {
    do {
      distrustHostMemory(plan, mode_ == Mode::Isolated);
      attachMirrorsMakingRoom(plan);
    } while (waitedFor(plan, isolated || needsCheckpoint(plan) || plan.log.mayWaitForProgram));
  } catch (const DriverError& error) {
    throw Unprotectable(refusedByDriver(error));
  }
  // Nothing waits until the uses are noted. From then on, whoever conflicts waits for the turn.
  const Turn::Held turn(verdicts_.turn());
  const std::shared_ptr<MemoryUser> user = mode_ == Mode::Shared ? shared_from_this() : nullptr;
  plan.isUnordered = mode_ == Mode::Isolated;
  if (user) history_.admit(plan, !hasPendingLaunch());
  track_.witnesses.assign(plan, user);
  auto launch = std::make_unique<SubmittedLaunch>(track_, std::move(plan));
  launch->epoch = verdicts_.nextEpoch();
  noteUses(launch->plan, user, launch->epoch);
  history_.noteWrites(launch->plan);

  const bool atOnce = user && (isolated || needsVerdictAtOnce(launch->plan, track_.options));
  const auto observed = isolated ? std::make_unique<LaunchPlan>(launch->plan) : nullptr;
  SubmittedLaunch& submitted = *launch;
  const Journal::Tally tally = enqueue(std::move(launch), bracket);
  if (hasPendingLaunch() && submitted.plan.log.mayWaitForProgram) giveUpIfItWaits(submitted);
  if (atOnce) verdicts_.settle();
  for (LaunchObserver* observer : *observers_) {
    if (observed) observer->afterVerdict(*this, *observed);
  }
  return tally;
}

// Whatever conflicts with a pending launch waits for its verdict, and may be what it is waiting
// for.
void Stream::giveUpIfItWaits(SubmittedLaunch& launch) try {
  const std::function<bool()> hasEnded = queue().watchEnd();
  const HostClock::time_point end = HostClock::now() + kPatience;
  while (!hasEnded() && HostClock::now() < end) pauseBriefly();
  if (hasEnded()) return;
  const Reason reason{ReasonCode::HeldByHost,
                      "it loops on memory that others change, and did not end within a second, so "
                      "it may be waiting for the program"};
  launch.plan.kernel->rewritten()->whyNotLogged = reason;
  launch.enqueueRestOfPrimary();
  const LaunchSite& site = launch.site;
  stillInUse_.insert(stillInUse_.end(), {site.control, site.records, launch.plan.log.memory});
  verdicts_.abandon(reason);
  noteHold();
  patienceEnds_ = end;
} catch (const DriverError& error) {
  if (!verdicts_.abandonIfDriverIsDead(error)) verdicts_.fail(launch.describeFailure(error.what()));
}

// All that may wait before the launch's first command.
void Stream::prepare(SubmittedLaunch& launch) {
  const LaunchPlan& plan = launch.plan;
  if (mode_ == Mode::Shared) orderAfterForeignWrites(plan);
  for (LaunchObserver* observer : *observers_) observer->beforeLaunch(*this, plan);
  for (LaunchObserver* observer : *observers_) observer->beforeOverwriting(*this, plan);
  track_.witnesses.prepare(plan);
  history_.prepare(plan);
  track_.placeOwnKernels();
  launch.site = slots_.offer(queue(), plan.chunking.chunks, plan.mail.bytes);
  launch.site.launch = {plan.kernel->name(), mode_ == Mode::Shared ? plan.number : 0};
  launch.site.epoch = static_cast<uint32_t>((launch.epoch - 1) % UINT32_MAX) + 1;
  if (plan.expected.selfPlaced) slots_.updateSides(queue());
}

Journal::Tally Stream::enqueue(std::unique_ptr<SubmittedLaunch> launch, CommandBracket& bracket) {
  LaunchPlan& plan = launch->plan;
  const auto takeBack = [&] {
    // The shadow may have run, and left its mirrors and records dirty.
    distrustUses(plan);
    history_.close();
    slots_.distrustRecords();
    bracket.afterCommands(nullptr);
  };
  try {
    prepare(*launch);
    bracket.beforeCommands();
    try {
      if (needsCheckpoint(plan)) saveCheckpoint(queue(), *mirrors_, plan);
      plan.checkpointed = needsCheckpoint(plan);
    } catch (const Error&) {
      track_.recorder.note(
          formatted("there is no memory for a checkpoint of {}, so it cannot be recovered",
                    plan.kernel->name()));
    }
    launch->submitted = HostClock::now();
    launch->enqueueWork();
  } catch (const DriverError& error) {
    takeBack();
    throw Unprotectable(refusedByDriver(error));
  } catch (...) {
    takeBack();
    throw;
  }
  slots_.take();
  lastHeedsHalt_ = plan.heedsHalt();
  SubmittedLaunch& submitted = *launch;
  verdicts_.add(std::move(launch));
  Journal::Tally tally = plan.kernel->protectedTally(plan.scheme);
  tally.countLaunch();
  try {
    submitted.enqueueChecks();
  } catch (const DriverError& error) {
    // An earlier kernel may have ended the context just now, which the program will be told.
    if (!verdicts_.abandonIfDriverIsDead(error))
      verdicts_.fail(submitted.describeFailure(error.what()));
  }
  bracket.afterCommands(&tally);
  return tally;
}

void Stream::access(std::span<const Touch> touches, const std::function<void()>& enqueue) {
  throwIfFailed();
  for (LaunchObserver* observer : *observers_) {
    for (const Touch& touch : touches) observer->beforeTouch(*this, touch);
  }
  {
    std::vector<Activity::Scope> writes;
    for (const Touch& touch : touches) {
      if (touch.access == Access::Write)
        writes.emplace_back(touch.region.allocation->foreignWrites);
    }
    for (const Touch& touch : touches) {
      Allocation& allocation = *touch.region.allocation;
      while (const auto other = allocation.conflictWith(touch.access)) other->settle();
      if (touch.access == Access::Read) continue;
      for (LaunchObserver* observer : *observers_) observer->beforeWrite(*this, touch);
      allocation.noteForeignWrite(touch.region.range, touch.writer);
      Allocation::Use& use = allocation.useBy(shared_from_this());
      use.hasForeignWrite = use.hasEverWritten = true;
    }
    if (enqueue) enqueue();
  }
  for (LaunchObserver* observer : *observers_) {
    for (const Touch& touch : touches) {
      if (touch.access == Access::Write) observer->afterWrite(*this, touch);
    }
  }
}

void Stream::beforeAccess(const Region& region, Access access) {
  this->access(std::array{Touch{.region = region, .access = access, .mayInspect = false}}, nullptr);
}

void Stream::noteFilled(const Region& region) {
  for (LaunchObserver* observer : *observers_) observer->afterWrite(*this, {region});
}

void Stream::noteHold() try {
  ranUnprotectedKernel_ = ranKernelThatMayWait_ = false;
  if (!holdLasts()) patienceEnds_.reset();
  holdHasEnded_ = queue().watchEnd();
} catch (const DriverError&) {
  // Nothing can be enqueued on such a queue.
  return;
}

void Stream::noteUnprotectedKernel(bool mayWait) {
  ranUnprotectedKernel_ = true;
  ranKernelThatMayWait_ |= mayWait;
}

bool Stream::lookedForHold() {
  if (!ranUnprotectedKernel_) return false;
  noteHold();
  return true;
}

bool Stream::isHeld() {
  lookedForHold();
  return holdLasts();
}

bool Stream::holdLasts() {
  if (holdHasEnded_ && holdHasEnded_()) {
    holdHasEnded_ = nullptr;
    stillInUse_.clear();
  }
  return holdHasEnded_ != nullptr;
}

void Stream::awaitRelease() {
  while (holdLasts()) {
    if (!patienceEnds_) patienceEnds_ = HostClock::now() + kPatience;
    if (HostClock::now() > *patienceEnds_) {
      throw Unprotectable(ReasonCode::HeldByHost,
                          "it is behind work that has been waiting for over a second, perhaps for "
                          "the program, which must then not wait for a verdict");
    }
    pauseBriefly();
  }
}

bool Stream::resultsAreObserved() const {
  return std::ranges::any_of(*observers_, &LaunchObserver::wantsResults);
}

void Stream::showResult(std::span<const std::byte> bytes) const {
  for (LaunchObserver* observer : *observers_) observer->onResult(bytes);
}

void Stream::showResult(Memory& memory, ByteRange range) const {
  if (range.size == 0 || !resultsAreObserved()) return;
  std::vector<std::byte> bytes(range.size);
  queue().read(memory, range.offset, bytes);
  showResult(bytes);
}

void Stream::settle() {
  verdicts_.settle();
  if (!hasPendingLaunch() && verdicts_.turn().isFree()) history_.closeIfOld();
  for (LaunchObserver* observer : *observers_) {
    if (mode_ == Mode::Shared) observer->afterSettling(*this);
  }
}

void Stream::restart() {
  for (LaunchObserver* observer : *observers_) observer->onRestart();
  track_.isStarved = false;
  history_.restart();
  verdicts_.restart();
}

}  // namespace twofold
