// Deals with the launches of one stream that fail their check: tells a harmless race from a fault,
// finds out whether a unit is to blame, and runs the launch again. Whatever goes wrong in that, the
// program goes on only with a result that two replicas agreed on, from inputs shown to be intact.
#pragma once

#include "runtime/launch/submitted_launch.h"
#include "runtime/recovery/failed_run.h"
#include "runtime/recovery/rewind.h"

namespace twofold {

class Recovery : public FaultHandler {
 public:
  Recovery(Workbench bench, const Options& options, const Recorder& recorder)
      : bench_(std::move(bench)), options_(&options), recorder_(&recorder) {}

  Judgement handle(SubmittedLaunch& launch, const Judgement& judgement) override;

 private:
  std::optional<Judgement> excuseAsRace(SubmittedLaunch& launch, const Judgement& judgement);
  std::optional<Judgement> runRaceWithLog(SubmittedLaunch& launch, Rewind* rewind);
  void goOnUnchecked(SubmittedLaunch& launch, Fault& fault) const;
  std::optional<Judgement> recover(SubmittedLaunch& launch, const FailedRun& failed, Rewind* rewind,
                                   Fault& fault);
  /// Returns whether it left out a further unit.
  bool quarantineBadUnits(SubmittedLaunch& launch, const Fault& latest, Fault& fault);

  Workbench bench_;
  const Options* options_;
  const Recorder* recorder_;
};

}  // namespace twofold
