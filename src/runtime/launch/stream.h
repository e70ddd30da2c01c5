// The launch protocol on one queue. Launches and their checks are enqueued without waiting; the
// verdicts stay on the device until someone needs them. A launch that fails or is unfinished halts
// those behind it, so that the host can finish or recover it and replay them.
#pragma once

#include <deque>
#include <memory>

#include "device/clock.h"
#include "runtime/launch/launch_plan.h"

namespace twofold {

class FirstRun;

enum class Access : uint8_t { Read, Write };

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum class Mode : uint8_t {
    Shared,
    /// For one launch that may run out of order with others. It never waits for another stream,
    /// none waits for it, and it trusts no mirror.
    Isolated,
  };

  Stream(std::shared_ptr<Protector> protector, std::unique_ptr<Queue> queue,
         Mode mode = Mode::Shared);

  Queue& queue() const { return *queue_; }
  /// Everything on the old queue must have completed.
  void moveTo(std::unique_ptr<Queue> queue) { queue_ = std::move(queue); }

  /// Throws Unprotectable if the caller must run the launch itself: see beforeAccess. Returns
  /// where it was counted.
  Journal::Tally launch(const std::shared_ptr<ProtectedKernel>& kernel,
                        std::vector<LaunchArgument> arguments, const Grid& grid);

  /// Waits for the verdict on every launch. Throws FaultDetected, now and from then on, if one
  /// failed and was not recovered.
  void settle();
  /// On any stream.
  static bool hasPendingLaunch(Allocation& allocation);
  /// Gives up on the pending launches, which the device will not complete.
  void abandon(const std::string& reason);
  /// Forgets all launches and any failure. The caller must mark the mirrors stale.
  void restart();

  /// Call before enqueuing anything else that touches a region. Settles the launches, on any
  /// stream, whose results it would consume or whose inputs it would change.
  void beforeAccess(const Region& region, Access access);
  /// Does all that must surround a launch that may write any of its arguments.
  void runUnprotected(std::span<const LaunchArgument> arguments, bool mayWait,
                      const std::function<void()>& enqueue);

  // These do nothing without Options::guardAll, and otherwise block. A caller that must not wait
  // leaves them out, at the price of a gap.
  /// Call before beforeAccess.
  void verifyGuarded(const Region& region, Access access);
  /// Call once the write is enqueued.
  void guardAfterWrite(const Region& region);

 private:
  struct Pending {
    LaunchPlan plan;
    LaunchSite site;
    uint64_t epoch = 0;
    HostClock::time_point submitted;
    // Only under a deadline.
    HostClock::time_point enqueued;
    std::function<bool()> hasEnded;
  };

  struct Judgement {
    Verdict verdict = Verdict::Agreed;
    std::span<const uint32_t> slot;
    std::shared_ptr<const void> slotOwner;
    /// They were not halted.
    bool laterLaunchesRan = false;
  };

  /// Launches that watched their own records, and that the checker has yet to see.
  struct Watched {
    LaunchSite first;
    uint32_t lastSlot = 0;
    uint32_t mostChunks = 0;
    uint32_t endRecord = 0;
  };

  /// One of the program's launches, before a scheme is chosen for it.
  struct Request {
    std::shared_ptr<ProtectedKernel> kernel;
    std::vector<LaunchArgument> arguments;
    Grid grid;
    uint64_t number = 0;
  };

  // In stream_schemes.cpp.
  Journal::Tally submitOrFallBack(Request request, Scheme scheme);
  Journal::Tally submitCheapest(Request request);

  Journal::Tally submit(Request request, Scheme scheme);
  void orderAfterOtherStreams(const LaunchPlan& plan);
  void planRefreshes(LaunchPlan& plan) const;
  static void distrustMirrors(const LaunchPlan& plan);
  void noteUses(const Pending& launch);
  uint32_t slotCount() const;
  LaunchSite reserveSite(const LaunchPlan& plan);
  void enqueueWork(Pending& launch);
  void enqueueChecks(Pending& launch);
  void checkWatched();

  // In stream_verdicts.cpp. "First" is the oldest pending launch.
  void settleLaunches();
  void collectVerdicts();
  void awaitDeadlines(size_t count);
  std::vector<Judgement> judgeFirst(size_t count);
  Judgement finishFirst(Judgement judgement);
  void notePlantedFault(LaunchPlan& plan, std::span<const uint32_t> slot) const;
  static void countVerdict(const Pending& launch, std::span<const uint32_t> slot);
  void concludeFirst(const Judgement& judgement);
  void dropFirst(const std::string& reason);

  // In stream_guards.cpp.
  void guardInputs(const LaunchPlan& plan);
  void releaseOutputs(const LaunchPlan& plan);
  void guardOutputs(const LaunchPlan& plan);
  void verifyWhatWasRead();
  void raiseIf(const std::optional<std::string>& damage);

  // In stream_recovery.cpp.
  void saveCheckpoint(LaunchPlan& plan);
  void handleFault(const Judgement& judgement);
  FaultRecord describeFirst(const Judgement& judgement);
  std::optional<Judgement> recoverFirst(const Judgement& judgement, const FirstRun& first,
                                        FaultRecord& fault);
  bool quarantineBadUnits(const FaultRecord& latest, FaultRecord& fault);
  void leavePartitions(LaunchPlan& plan) const;
  void clearFirst();
  /// For a fault that nothing can be done about.
  [[noreturn]] void fail(FaultRecord fault);
  [[noreturn]] void stop(const FaultRecord& fault);

  std::shared_ptr<Protector> protector_;
  std::unique_ptr<Queue> queue_;
  Mode mode_;
  std::shared_ptr<Memory> control_;
  /// Of the side table in the control block.
  std::optional<uint32_t> sidesVersion_;
  std::shared_ptr<Memory> records_;
  uint32_t recordCapacity_ = 0;
  std::shared_ptr<Memory> mail_;
  size_t mailBytes_ = 0;
  std::optional<Watched> watched_;
  uint32_t nextSlot_ = 0;
  uint64_t lastEpoch_ = 0;
  HostClock::time_point lastSubmitted_;
  uint64_t settledEpoch_ = 0;
  /// The last launch that was resumed never got units on both sides.
  bool starved_ = false;
  std::deque<Pending> pending_;
  std::string failure_;
};

}  // namespace twofold
