// Compares the replicas wherever a difference would count: in data that leaves the device, and in
// memory that is about to be used once. Now and then it compares all memory, and keeps a history if
// that is cheap enough. Its calls need the StateLock and may wait. They throw FaultDetected, and
// DriverError only while no mismatch is known.
#pragma once

#include "runtime/unchanged/investigator.h"

namespace twofold::cuda {

class Auditor {
 public:
  /// Keeps other threads' commands back, and waits for all earlier ones.
  class Pause {
   public:
    explicit Pause(Auditor& auditor);
    /// False if they did not end.
    explicit operator bool() const { return isIdle_; }

   private:
    Turn::Held turn_;
    bool isIdle_;
  };

  /// `stopProgram` is for a fault that is found on one of the driver's threads.
  Auditor(const Workspace& work, Ledger& ledger, Investigator& investigator, Store store,
          std::function<void(const std::function<void()>&)> stopProgram);

  History& history() { return history_; }
  /// Whether each command reaches the mirror too. Otherwise no twin command is under way, and
  /// commands only make the mirror stale.
  bool isFollowing() const { return isFollowing_; }
  /// Call before each command that writes the mirror.
  void noteMirrorWork() { mirrorIsBusy_ = true; }
  bool mirrorIsBusy() const { return mirrorIsBusy_; }
  /// Call for each launch that was issued twice without a trial.
  void noteUntried(const UnchangedKernel& kernel);
  /// For a trial that a history would have saved. Such time pays for the next checkpoint.
  void noteTrialForWantOfHistory(std::chrono::duration<double> took) { timeInTrials_ += took; }
  /// For a few words in which a launch's replicas may differ.
  void noteScratch(ByteRange range);

  /// During a pause: makes the mirror equal again.
  void catchUp();
  /// Before a twin command: begins a history if there is none, or it is full.
  void keepHistory();
  /// Before something that a replay could not repeat.
  void endHistory();
  /// Before something that would keep a replay from running: compares all memory, if a launch since
  /// the last such comparison may have raced.
  void ruleOutRaces();
  /// Gives back a checkpoint that the user has not asked for, if a mirror of that size needs its
  /// room.
  void makeRoomForMirror(size_t bytes);
  /// Call when the program has waited: compares all memory, if that is due and all is idle.
  void auditIfDue();
  /// The same, due or not, if a launch awaits its comparison.
  void auditLastLaunches();

  /// Compares, in the lane's stream, what the next command there takes off the device.
  void checkDeparture(Lane& lane, const Box& box);
  /// Stops following. Compares the ranges, which are then used once, and says whether they hold
  /// addresses.
  bool checkBeforeUse(std::span<const ByteRange> ranges);
  /// During a pause: for a difference that may be mere scratch. Says whether it is gone.
  bool explainIfPossible(const Findings& found);
  /// Stops following, and lists the launches that await their comparison as unprotected.
  void giveUp(const Reason& reason);

  /// Whoever pauses holds it.
  Turn turn;
  /// The calls that are enqueuing something without the lock.
  Activity calls;

 private:
  void audit();
  bool await(const std::function<bool()>& condition);
  bool isIdle();
  /// `mayDiffer` is as for Investigator::resolve.
  void investigate(const Findings& found, const char* place, bool isIdle, bool mayDiffer = false);
  void gate(CUstream stream, std::shared_ptr<const Comparer::Pending> comparison);
  size_t storeBytes() const;
  size_t missingStoreBytes() const;
  /// Then there always is one.
  bool checkpointIsCheap() const;
  double secondsForCheckpoint() const;
  std::chrono::duration<double> priceInTrials() const;
  bool fitsIntoBudget() const;
  bool canAffordCheckpoint();
  void spend(std::chrono::duration<double> cost);
  void takeCheckpoint();

  const Workspace& work_;
  Ledger& ledger_;
  Investigator& investigator_;
  History history_;
  std::function<void(const std::function<void()>&)> stopProgram_;
  bool isFollowing_ = false;
  bool mirrorIsBusy_ = false;
  bool mayHaveRaced_ = false;
  /// A launch that is under way may wait for a later command.
  bool mayBeWaiting_ = false;
  /// No replay gets past a launch that has waited so.
  bool historyHasWaiter_ = false;
  std::chrono::duration<double> timeInTrials_{};
  /// Since the last pause, and since the history began.
  RangeSet freshScratch_;
  RangeSet scratch_;
  HostClock::time_point lastAudit_ = HostClock::now();
  HostClock::time_point lastProbe_ = HostClock::now();
  /// Until when checkpoints have used up their share of the time.
  HostClock::time_point spentUntil_;
  HostClock::time_point retryAfter_;
};

/// Why a launch runs once if earlier work does not end.
Reason heldReason();

}  // namespace twofold::cuda
