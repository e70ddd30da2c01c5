// A planned launch from when it is enqueued until it is counted.
#pragma once

#include "runtime/check/pending_verdicts.h"
#include "runtime/launch/history.h"
#include "runtime/launch/witnesses.h"

namespace twofold {

class SubmittedLaunch;

/// Deals with a launch that failed its check.
class FaultHandler {
 public:
  virtual ~FaultHandler() = default;
  /// Gives the judgement under which the launch counts after all, and leaves the queue without a
  /// halt. Otherwise throws FaultDetected.
  virtual Judgement handle(SubmittedLaunch& launch, const Judgement& judgement) = 0;
};

/// What the launches of one stream run on.
struct LaunchTrack {
  const Options& options;
  const Recorder& recorder;
  Checker& checker;
  Units& units;
  const Mirrors& mirrors;
  const Witnesses& witnesses;
  const History& history;
  BlockSummer& summer;
  FaultToPlant& faultToPlant;
  Slots& slots;
  PendingVerdicts& verdicts;
  FaultHandler& faultHandler;
  /// The last launch that was resumed never got units on both sides.
  bool isStarved = false;
  bool frozeOwnKernels = false;

  /// Call before a launch's commands, since a unit may have been quarantined. May wait.
  void placeOwnKernels();
};

class SubmittedLaunch : public CheckedLaunch {
 public:
  SubmittedLaunch(LaunchTrack& track, LaunchPlan&& planned)
      : plan(std::move(planned)), track_(&track) {}

  PendingVerdicts& verdicts() const { return track_->verdicts; }

  /// Its baselines, refreshes and replicas. If it throws, the primary was not enqueued.
  void enqueueWork();
  void enqueueChecks();
  /// Clears its site, runs it on its mirrors and baselines as they are, and waits for the verdict.
  Judgement runAgain();
  /// From now on it runs with a log. False if it cannot.
  bool turnToLog();
  bool hasOverflowed(std::span<const uint32_t> slot) const;
  /// Lets the launches behind it run.
  void clearSite() const;
  /// For a launch that ends the stream, and is not resolved.
  void countVerdict(std::span<const uint32_t> slot) const;

  /// Enqueues what runs the rest of its primary, if any is left, on any unit. For a launch that
  /// will get no verdict, and whose result the program needs all the same.
  void enqueueRestOfPrimary();

  void replay() override;
  Verdict judge(std::span<const uint32_t> slot) override;
  bool hasRun(std::span<const uint32_t> slot) const override;
  void resolve(const Judgement& judgement) override;
  void abandon(const Reason& reason) override;
  Fault describeFailure(const std::string& what) const override;
  Fault describeHang(std::chrono::milliseconds deadline) const override;
  /// Such as "kernel blur (blur.cu:12), launch 3".
  std::string describe() const;

  LaunchPlan plan;

 private:
  Queue& queue() const { return track_->verdicts.queue(); }
  Judgement finish(Judgement judgement);
  void leavePartitions();
  bool hasEscaped(std::span<const uint32_t> slot) const;
  void listAsUnprotected(const Reason& reason) const;

  LaunchTrack* track_;
};

}  // namespace twofold
