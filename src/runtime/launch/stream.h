// One of the program's queues. It puts protected launches and everything else that touches memory
// into an order in which no unchecked result is used and no mirror is wrongly trusted. Launches and
// their checks are enqueued without waiting for the device.
//
// Its calls need the StateLock, if there is one, and may wait.
#pragma once

#include "runtime/launch/observer.h"
#include "runtime/launch/submitted_launch.h"
#include "runtime/memory/mirrors.h"

namespace twofold {

/// Told where the commands of a launch begin and end in its queue. No other launch comes between.
class CommandBracket {
 public:
  virtual ~CommandBracket() = default;
  virtual void beforeCommands() {}
  /// Also if they were refused. `tally` is null then.
  virtual void afterCommands(const Journal::Tally* /*tally*/) {}
};

class Stream : public MemoryUser, public std::enable_shared_from_this<Stream> {
 public:
  enum class Mode : uint8_t {
    Shared,
    /// For one launch that may run out of order with others. It never waits for another stream,
    /// none waits for it, and it trusts no mirror.
    Isolated,
  };

  /// What all streams of a device use.
  struct Parts {
    const Options& options;
    const Recorder& recorder;
    Checker& checker;
    Units& units;
    const Mirrors& mirrors;
    const Witnesses& witnesses;
    BlockSummer& summer;
    FaultToPlant& faultToPlant;
    const std::vector<LaunchObserver*>& observers;
  };

  /// `owner` keeps the parts alive.
  Stream(std::shared_ptr<const void> owner, const Parts& parts,
         std::unique_ptr<FaultHandler> faultHandler, std::unique_ptr<Queue> queue, Mode mode);

  Queue& queue() const override { return verdicts_.queue(); }
  Mode mode() const { return mode_; }
  /// The new queue must come after all that the old one holds.
  void moveTo(std::unique_ptr<Queue> queue) { verdicts_.moveTo(std::move(queue)); }

  /// Returns where it was counted. Throws Unprotectable if nothing of it was enqueued.
  Journal::Tally submit(LaunchPlan&& plan, CommandBracket& bracket);

  /// Calls `enqueue`, which enqueues something other than a protected launch. First it settles the
  /// launches, on any stream, whose results that would consume or whose inputs it would change.
  void access(std::span<const Touch> touches, const std::function<void()>& enqueue);
  /// The same for a caller that has the stream to itself, and whose command no observer follows.
  void beforeAccess(const Region& region, Access access);
  /// For new memory that the queue has filled.
  void noteFilled(const Region& region);

  /// Call after enqueuing a command that may wait for the program, with no launch pending. A launch
  /// behind it would get no verdict until the program acts, and the program may be waiting for
  /// that.
  void noteHold();
  /// A kernel that ran once may wait for a later command, so it holds up launches of other streams
  /// in the same way. It holds up this stream's only if `mayWait`, since looking costs a wait.
  void noteUnprotectedKernel(bool mayWait);
  bool isHeld() override;
  bool lookedForHold() override;
  /// Whether this stream's own next launch would look for a hold. Enqueues nothing.
  bool mayBeHeld() { return ranKernelThatMayWait_ || holdLasts(); }
  void awaitRelease() override;

  bool resultsAreObserved() const;
  /// Tells the observers of data that has reached the program.
  void showResult(std::span<const std::byte> bytes) const;
  void showResult(Memory& memory, ByteRange range) const;

  void settle() override;
  uint64_t settledEpoch() const override { return verdicts_.settledEpoch(); }
  bool hasPendingLaunch() const { return !verdicts_.isEmpty(); }
  bool hasFailed() const { return verdicts_.hasFailed(); }
  void throwIfFailed() const { verdicts_.throwIfFailed(); }
  /// Gives up on the pending launches, which the device will not complete.
  void abandon(const Reason& reason) { verdicts_.abandon(reason); }
  /// Forgets all launches and any failure. The caller must mark the mirrors stale.
  void restart();
  /// Fails the stream for a fault that an observer has found and reported.
  [[noreturn]] void stop(const Fault& fault) { verdicts_.stop(fault); }

 private:
  bool holdLasts();
  bool isIsolated(const LaunchPlan& plan) const;
  bool needsCheckpoint(const LaunchPlan& plan) const;
  void attachMirrorsMakingRoom(LaunchPlan& plan);
  bool waitedFor(const LaunchPlan& plan, bool needsEmptyQueue);
  void orderAfterForeignWrites(const LaunchPlan& plan);
  void prepare(SubmittedLaunch& launch);
  void giveUpIfItWaits(SubmittedLaunch& launch);
  Journal::Tally enqueue(std::unique_ptr<SubmittedLaunch> launch, CommandBracket& bracket);

  std::shared_ptr<const void> owner_;
  const Mirrors* mirrors_;
  const std::vector<LaunchObserver*>* observers_;
  Mode mode_;
  std::unique_ptr<FaultHandler> faultHandler_;
  Slots slots_;
  PendingVerdicts verdicts_;
  History history_;
  LaunchTrack track_;
  bool lastHeedsHalt_ = false;
  /// Since the last hold was noted.
  bool ranUnprotectedKernel_ = false;
  bool ranKernelThatMayWait_ = false;
  /// Empty unless the queue may be held.
  std::function<bool()> holdHasEnded_;
  /// What launches that were given up on use until the hold ends.
  std::vector<std::shared_ptr<Memory>> stillInUse_;
  /// Until when launches wait for that. It is set by the first.
  std::optional<HostClock::time_point> patienceEnds_;
};

}  // namespace twofold
