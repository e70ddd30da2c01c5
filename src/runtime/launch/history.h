// Keeps a RestorePoint for the launches of one stream that update their data in place. Copies are
// paid from a share of the launches' estimated time, so a launch can be left without one. That only
// means that a mismatch in it stops the program.
#pragma once

#include "runtime/launch/restore_point.h"
#include "runtime/memory/block_summer.h"
#include "runtime/memory/mirrors.h"

namespace twofold {

class History {
 public:
  History(const Mirrors& mirrors, BlockSummer& summer, const Options& options);

  /// Gives the plan its restore point and its saves, if it gets any. Call it just before the
  /// launch's uses are noted, and `noteWrites` just after. Neither waits.
  void admit(LaunchPlan& plan, bool queueIsEmpty);
  void noteWrites(const LaunchPlan& plan);
  /// Builds what enqueueSaves needs for the plan. May wait.
  void prepare(const LaunchPlan& plan) const;
  /// After the launch's refreshes. The copies are the driver's, and so share no fault with those.
  void enqueueSaves(Queue& queue, const LaunchPlan& plan, const LaunchSite& site) const;

  /// Call when no launch is pending. New copies, which keep a recovery short, can then go where the
  /// old ones are.
  void closeIfOld();
  /// Later launches start from new copies.
  void close();
  /// Forgets all that earlier launches have earned and spent.
  void restart();

 private:
  void earn(const LaunchPlan& plan, bool followsWait);
  bool canContinue(const LaunchPlan& plan) const;
  RestorePoint::Place* placeFor(const PlannedArgument& argument);
  bool join(LaunchPlan& plan);
  bool save(LaunchPlan& plan, uint32_t index, RestorePoint::Place& place);

  const Mirrors* mirrors_;
  BlockSummer* summer_;
  bool isWanted_;
  bool onCpu_;
  std::shared_ptr<RestorePoint> current_;
  /// Earlier ones, which last while one of their launches awaits its verdict.
  std::vector<std::weak_ptr<RestorePoint>> closed_;
  size_t launches_ = 0;
  // Times, as the bytes that the device could move meanwhile.
  double balance_ = 0;
  double earnedSinceStart_ = 0;
  double spentSinceStart_ = 0;
};

/// Whether the options let in-place launches of the scheme have a restore point.
bool keepsHistory(const Options& options, Scheme scheme);

}  // namespace twofold
