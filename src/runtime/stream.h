// The launch protocol on one queue. Launches and their checks are enqueued without waiting; the
// verdicts stay on the device until someone needs them. A launch that fails or is unfinished halts
// those behind it, so that the host can finish it and replay them.
#pragma once

#include <deque>
#include <memory>

#include "runtime/launch_plan.h"

namespace twofold {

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

  /// Throws Unprotectable if the caller must run the launch itself: see beforeAccess.
  void launch(const std::shared_ptr<ProtectedKernel>& kernel, std::vector<LaunchArgument> arguments,
              const Grid& grid);

  /// Waits for the verdict on every launch. Throws FaultDetected, now and from then on, if one
  /// failed.
  void settle();
  /// On any stream.
  static bool hasPendingLaunch(Allocation& allocation);
  /// Gives up on the pending launches, which the device will not complete.
  void abandon(const std::string& reason);

  /// Call before enqueuing anything else that touches a region. Settles the launches, on any
  /// stream, whose results it would consume or whose inputs it would change.
  void beforeAccess(const Region& region, Access access);

 private:
  struct Pending {
    LaunchPlan plan;
    LaunchSite site;
    uint64_t epoch = 0;
  };

  /// Launches that watched their own records, and that the checker has yet to see.
  struct Watched {
    LaunchSite first;
    uint32_t lastSlot = 0;
    uint32_t mostChunks = 0;
    uint32_t endRecord = 0;
  };

  void orderAfterOtherStreams(const LaunchPlan& plan);
  void planRefreshes(LaunchPlan& plan) const;
  static void distrustMirrors(const LaunchPlan& plan);
  void noteUses(const Pending& launch);
  LaunchSite reserveSite(uint32_t chunks);
  void enqueueWork(Pending& launch);
  void enqueueChecks(const Pending& launch);
  void checkWatched();

  void collectVerdicts();
  size_t judgeFirst(size_t count);
  void resumeFirst();
  void conclude(Verdict verdict, std::span<const uint32_t> slot);
  void dropFirst(const std::string& reason);
  [[noreturn]] void fail(const FaultRecord& fault);

  std::shared_ptr<Protector> protector_;
  std::unique_ptr<Queue> queue_;
  Mode mode_;
  std::shared_ptr<Memory> control_;
  std::shared_ptr<Memory> records_;
  uint32_t recordCapacity_ = 0;
  std::optional<Watched> watched_;
  uint32_t nextSlot_ = 0;
  uint64_t lastEpoch_ = 0;
  uint64_t settledEpoch_ = 0;
  /// The last launch that was resumed never got units on both sides.
  bool starved_ = false;
  std::deque<Pending> pending_;
  std::string failure_;
};

}  // namespace twofold
