// Options::guardAll on one device. A block gets a baseline right after it is written, and is
// verified before it is written again or read by the host; if a launch has read it, also before the
// program can see any result. Whatever may write a block takes its baseline away first, so a write
// that nobody follows up leaves it unguarded and raises no alarm.
//
// Each launch has its verdict before the next begins, so no check meets a launch that is halted or
// replayed.
#pragma once

#include "runtime/launch/observer.h"
#include "runtime/memory/block_summer.h"
#include "runtime/memory/mirrors.h"

namespace twofold {

class AutoGuard : public LaunchObserver {
 public:
  AutoGuard(BlockSummer& summer, std::shared_ptr<OpaqueWork> opaqueWork, const Recorder& recorder,
            Policy policy)
      : summer_(&summer),
        opaqueWork_(std::move(opaqueWork)),
        recorder_(&recorder),
        policy_(policy) {}

  /// For an allocation that is created with these contents.
  static void baselineFromHost(Allocation& allocation, std::span<const std::byte> contents);
  static void forget(const Region& region);

  bool isolates(const LaunchPlan& /*plan*/) const override { return true; }
  void beforeLaunch(Stream& stream, const LaunchPlan& plan) override;
  void beforeOverwriting(Stream& stream, const LaunchPlan& plan) override;
  void afterVerdict(Stream& stream, const LaunchPlan& plan) override;
  void afterSettling(Stream& stream) override { verifyWhatWasRead(stream); }
  void beforeTouch(Stream& stream, const Touch& touch) override;
  void beforeWrite(Stream& stream, const Touch& touch) override;
  void afterWrite(Stream& stream, const Touch& touch) override;
  void onRestart() override;

 private:
  /// For the region's blocks that have none. With `hasTurn`, no other thread is launching on the
  /// stream.
  void takeBaselines(Stream& stream, const Region& region, bool hasTurn);
  /// Reports the first damage. Damaged blocks lose their baselines.
  void verify(Stream& stream, const Region& region);
  void verifyWhatWasRead(Stream& stream);
  /// Empty if it was written meanwhile, or if the driver fails, whose error the program gets from
  /// its own next call.
  std::vector<uint64_t> sumsOf(Queue& queue, Allocation& allocation, BlockRange blocks);

  BlockSummer* summer_;
  std::shared_ptr<OpaqueWork> opaqueWork_;
  const Recorder* recorder_;
  Policy policy_;
  /// With its memory, which the program may release meanwhile.
  std::vector<std::pair<std::shared_ptr<Allocation>, std::shared_ptr<Memory>>> read_;
};

}  // namespace twofold
