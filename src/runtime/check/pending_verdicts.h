// The launches of one queue that have no verdict yet. Verdicts stay on the device until someone
// needs them. A launch that fails or is unfinished halts those behind it; once it is resolved they
// are enqueued again.
//
// It fails closed: once a halt is known, no error lets the program go on, because the launches
// behind it have not run.
#pragma once

#include <deque>

#include "device/clock.h"
#include "runtime/check/slots.h"
#include "support/state_lock.h"

namespace twofold {

struct Judgement {
  Verdict verdict = Verdict::Agreed;
  std::span<const uint32_t> slot;
  std::shared_ptr<const void> slotOwner;
  /// A launch behind it heeds no halt, and has used its result.
  bool laterLaunchesRan = false;
};

/// What the protocol needs of a launch, however it is protected.
class CheckedLaunch {
 public:
  virtual ~CheckedLaunch() = default;

  /// Enqueues it and its checks again, after a halt kept it from running.
  virtual void replay() = 0;
  virtual Verdict judge(std::span<const uint32_t> slot) = 0;
  virtual bool hasRun(std::span<const uint32_t> slot) const = 0;
  /// Counts it, after finishing or recovering it if need be. Otherwise throws FaultDetected.
  virtual void resolve(const Judgement& judgement) = 0;
  /// Lists it as unprotected, because it will get no verdict.
  virtual void abandon(const Reason& reason) = 0;
  virtual Fault describeFailure(const std::string& what) const = 0;
  virtual Fault describeHang(std::chrono::milliseconds deadline) const = 0;

  LaunchSite site;
  uint64_t epoch = 0;
  HostClock::time_point submitted;
  // Only under a deadline.
  HostClock::time_point enqueued;
  std::function<bool()> hasEnded;
};

class PendingVerdicts {
 public:
  PendingVerdicts(std::unique_ptr<Queue> queue, Slots& slots, Checker& checker,
                  const Recorder& recorder, const Options& options);

  Queue& queue() const { return *queues_.back(); }
  /// The new queue must come after all that the old one holds.
  void moveTo(std::unique_ptr<Queue> queue) { queues_.push_back(std::move(queue)); }
  /// Whoever adds a launch holds it from before nextEpoch.
  Turn& turn() { return turn_; }

  uint64_t nextEpoch() { return ++lastEpoch_; }
  uint64_t settledEpoch() const { return settledEpoch_; }
  void add(std::unique_ptr<CheckedLaunch> launch) { launches_.push_back(std::move(launch)); }
  bool isEmpty() const { return launches_.empty(); }

  /// Waits for every verdict. Throws FaultDetected, now and from then on, if a launch failed and
  /// was not recovered.
  void settle();
  bool hasFailed() const { return !failure_.empty(); }
  void throwIfFailed() const;
  /// Gives up on all launches, which the device will not complete.
  void abandon(const Reason& reason);
  /// Does so if the queue no longer works, unless a fault is known. The program then gets the
  /// driver's error from its own next call.
  bool abandonIfDriverIsDead(const DriverError& error);
  /// Forgets all launches and any failure.
  void restart();

  // For the launch that is being resolved, which is the oldest.
  /// Waits for its verdict, after it was enqueued again.
  Judgement judgeAgain();

  /// For a fault that was reported as detected, and is not recovered.
  [[noreturn]] void stop(const Fault& fault);
  /// For one that nothing can be done about.
  [[noreturn]] void fail(Fault fault);

 private:
  using Words = std::shared_ptr<const std::vector<uint32_t>>;
  using Launches = std::vector<std::unique_ptr<CheckedLaunch>>;

  void collect(Turn::Held& turn, Launches& resolved);
  void awaitChecks(size_t count);
  void awaitDeadlines(size_t count);
  Words readSlots(const LaunchSite& first, size_t count) const;
  std::vector<Judgement> judgeUpToFailure(const Words& slots);
  /// Says whether to ask for the verdicts once more.
  bool survives(const DriverError& error, bool isFirst);

  /// The last is in use. Another thread may still be waiting on an earlier one.
  std::vector<std::unique_ptr<Queue>> queues_;
  Slots* slots_;
  Checker* checker_;
  const Recorder* recorder_;
  std::optional<std::chrono::milliseconds> deadline_;
  bool trustsChecker_;
  Turn turn_;
  std::deque<std::unique_ptr<CheckedLaunch>> launches_;
  uint64_t lastEpoch_ = 0;
  uint64_t settledEpoch_ = 0;
  /// Some of the launches were held back by a halt.
  bool halted_ = false;
  /// A launch failed its check, and not all behind it have run since.
  bool faultIsOpen_ = false;
  std::string failure_;
};

}  // namespace twofold
