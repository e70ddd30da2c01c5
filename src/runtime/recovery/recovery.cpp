#include "runtime/recovery/recovery.h"

#include <algorithm>
#include <set>

#include "manifest/control_block.h"
#include "runtime/check/caught_faults.h"
#include "runtime/launch/checkpoint.h"
#include "runtime/launch/planner.h"
#include "runtime/recovery/describe_fault.h"
#include "runtime/recovery/diagnosis.h"
#include "runtime/recovery/input_evidence.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr const char* kInPlace =
    "it updates its data in place, and Twofold had no cheap way to keep its inputs; --checkpoint "
    "saves them";
constexpr const char* kVaries =
    "its values vary from run to run, so a second run could not show that the first damaged "
    "nothing";
constexpr const char* kCannotBeSaved =
    "it updates its data in place, and also writes an image or the host's memory, which no "
    "checkpoint holds";
constexpr const char* kOtherResult =
    "a second run leaves other data than either replica of the first, so its inputs may not be "
    "intact";
constexpr const char* kNoCheckpoint =
    "it updates its data in place, and there was no memory for a checkpoint";
constexpr const char* kUnordered =
    "it updates its data in place, and no copy is kept while a user event is open";
constexpr const char* kLaterLaunchesRan = "later launches have already run on its result";
constexpr const char* kNoSpare = "no spare unit is left to keep the replicas apart";
constexpr const char* kRecurs =
    "it recurs on any units, so the cause is a data race in the kernel, data that is already "
    "corrupt, or a widespread defect";

bool canBeSaved(const LaunchPlan& plan) {
  return plan.checkpointed ||
         !(writesImages(plan.kernel->rewritten()->manifest({})) ||
           std::ranges::any_of(plan.arguments, [](const PlannedArgument& argument) {
             return argument.written && argument.isSharedWithHost;
           }));
}

// A stray write may have hit an input.
void compareEveryMirror(LaunchPlan& plan) {
  for (PlannedArgument& argument : plan.arguments) {
    if (!plan.usesFingerprints() && argument.mirrored && !argument.leavesMirrorStale &&
        !std::exchange(argument.compared, true)) {
      plan.expected.blocks += blocksIn(argument.region.range.size);
    }
  }
}

std::string causeOf(Fault& fault) {
  if (!fault.quarantined.empty()) {
    std::ranges::sort(fault.quarantined);
    return formatted("unit {} gives the same wrong answer on every replay, and is quarantined; ",
                     describeRanges(fault.quarantined));
  }
  if (fault.diagnosis == Diagnosis::Permanent)
    return "the two units differ on every replay, and 'twofold screen' may tell which is bad; ";
  if (fault.diagnosis == Diagnosis::Transient)
    return "it did not recur, so it was a transient fault or a rare data race; ";
  return "";
}

std::nullopt_t giveUp(Fault& fault, const std::string& obstacle) {
  fault.resolution = causeOf(fault) + "not recovered: " + obstacle;
  return std::nullopt;
}

}  // namespace

Judgement Recovery::handle(SubmittedLaunch& launch, const Judgement& judgement) {
  const HostClock::time_point detected = HostClock::now();
  Fault fault = describeVerdict(launch, judgement);
  std::optional<Fault> asDetected;
  bool isReported = false;
  const auto report = [&] {
    fault.secondsToVerdict = std::chrono::duration<double>(detected - launch.submitted).count();
    if (asDetected) asDetected->secondsToVerdict = fault.secondsToVerdict;
    if (!std::exchange(isReported, true)) recorder_->faultDetected(asDetected.value_or(fault));
  };
  std::optional<Judgement> result;
  try {
    if (std::optional<Judgement> excused = excuseAsRace(launch, judgement)) return *excused;
    // Before the search for the writer of a byte, which runs the shadow again.
    const FailedRun failed(bench_, launch, judgement.slot);
    std::optional<Rewind> rewind;
    if (launch.plan.canRewind()) rewind.emplace(bench_, launch.verdicts().queue(), launch.plan);
    asDetected = fault = describeAndLocate(bench_, launch, judgement);
    // A race is no fault, and shows only when the launch is run again.
    if (!launch.plan.canTurnToLog) report();
    if (judgement.laterLaunchesRan) {
      if (options_->onMismatch == Policy::Recover) giveUp(fault, kLaterLaunchesRan);
    } else {
      if (options_->onMismatch == Policy::Recover)
        result = recover(launch, failed, rewind ? &*rewind : nullptr, fault);
      if (!result && !isReported && options_->onMismatch == Policy::Recover &&
          fault.diagnosis != Diagnosis::Permanent) {
        if (std::optional<Judgement> logged = runRaceWithLog(launch, rewind ? &*rewind : nullptr))
          return *logged;
      }
      if (result) {
        fault.secondsToRecovery = secondsSince(detected);
      } else if (options_->onMismatch == Policy::Continue || isInCheckedBlock()) {
        goOnUnchecked(launch, fault);
        result = judgement;
      }
    }
  } catch (const FaultDetected&) {
    throw;
  } catch (const Interruption&) {
    throw;
  } catch (const DriverError& error) {
    bench_.checker.observer().onDriverFailure(error);
    giveUp(fault, formatted("the driver failed ({})", error.what()));
  } catch (const std::exception& error) {
    giveUp(fault, error.what());
  }
  report();
  if (result) {
    recorder_->faultResolved(fault);
    return *result;
  }
  if (judgement.verdict != Verdict::NeverRan) launch.countVerdict(judgement.slot);
  launch.verdicts().stop(fault);
}

// Threads that race to write one value, as in a search, make other stores in each replica and still
// leave the same result.
std::optional<Judgement> Recovery::excuseAsRace(SubmittedLaunch& launch,
                                                const Judgement& judgement) {
  const LaunchPlan& plan = launch.plan;
  if (!plan.mayRace || judgement.verdict != Verdict::Mismatch || judgement.laterLaunchesRan)
    return std::nullopt;
  // A stray store of a value that was in place already leaves the buffers equal too.
  const bool storesMoved = judgement.slot[layout::kChunksMisaddressed] != 0;
  if (storesMoved && (!plan.raceMayMoveStores || judgement.slot[layout::kEscaped] != 0))
    return std::nullopt;
  Queue& queue = launch.verdicts().queue();
  const LaunchSite& site = bench_.freshSite(queue);
  Expectation expected;
  for (uint32_t index = 0; index < plan.arguments.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    if (!argument.written) continue;
    bench_.checker.compare(queue, site, argument.regionMemory(), argument.mirror,
                           argument.region.range.size, index);
    expected.blocks += blocksIn(argument.region.range.size);
  }
  bench_.checker.observer().beforeResults(queue);
  const std::vector<uint32_t> compared =
      readWords(queue, *site.control, site.slot, bench_.checker.slotWords());
  if (judge(compared, site.epoch, expected) != Verdict::Agreed) return std::nullopt;
  if (storesMoved && findsDamagedInput(bench_, queue, plan)) return std::nullopt;

  const auto slot =
      std::make_shared<std::vector<uint32_t>>(judgement.slot.begin(), judgement.slot.end());
  (*slot)[layout::kChunksAgreed] += std::exchange((*slot)[layout::kChunksDiffering], 0);
  const Verdict verdict = judge(*slot, launch.site.epoch, plan.expected);
  if (!passes(verdict)) return std::nullopt;
  launch.clearSite();
  recorder_->note(
      formatted("the replicas of kernel {} made different stores but left the same data, as "
                "threads do that race to write one value",
                plan.kernel->name()));
  return Judgement{verdict, *slot, slot};
}

// The evidence of a race is that runs from the same inputs go on differing, although no unit is to
// blame, and that they agree once the shadow is told what the primary has read.
std::optional<Judgement> Recovery::runRaceWithLog(SubmittedLaunch& launch, Rewind* rewind) {
  constexpr int kMostRuns = 4;
  const LaunchPlan& plan = launch.plan;
  if (!rewind && !plan.checkpointed) return std::nullopt;
  Queue& queue = launch.verdicts().queue();
  const auto runFromInputs = [&] {
    restoreOriginals(queue, plan);
    rewind ? rewind->restore() : restoreMirrors(queue, plan);
    return launch.runAgain();
  };
  std::set<uint32_t> totals;
  bool differs = false;
  for (int run = 0; run < kMostRuns && !differs; ++run) {
    const Judgement again = runFromInputs();
    totals.insert(again.slot[layout::kAgreedValues]);
    differs = again.verdict == Verdict::Mismatch || totals.size() > 1;
  }
  if (!differs || findsDamagedInput(bench_, queue, plan) || !launch.turnToLog())
    return std::nullopt;
  Judgement logged = runFromInputs();
  if (!passes(logged.verdict) && !launch.hasOverflowed(logged.slot)) return std::nullopt;
  plan.kernel->rewritten()->hasRaced = true;
  recorder_->note(
      formatted("kernel {} has a race that changes its result, so what it reads is logged",
                plan.kernel->name()));
  return logged;
}

void Recovery::goOnUnchecked(SubmittedLaunch& launch, Fault& fault) const {
  launch.clearSite();
  for (const PlannedArgument& argument : launch.plan.arguments) {
    if (argument.mirrored) copyToMirror(launch.verdicts().queue(), argument);
  }
  if (!catchFault(fault, Damage::Hidden))
    fault.resolution = "the program went on with the primary's result, which may be wrong";
}

bool Recovery::quarantineBadUnits(SubmittedLaunch& launch, const Fault& latest, Fault& fault) {
  const LaunchPlan& plan = launch.plan;
  if (!latest.groups || !plan.expected.disjointUnits) return false;
  Blame blame;
  try {
    blame = diagnose(bench_, launch.verdicts().queue(), plan,
                     latest.groups->front() / plan.chunking.groupsPerChunk, latest.units);
  } catch (const Unprotectable&) {
    return false;
  }
  if (blame.lacksReferee || !blame.badUnits.empty()) fault.diagnosis = Diagnosis::Permanent;
  for (const uint32_t unit : blame.badUnits) {
    bench_.units.quarantine(unit, fault.description);
    fault.quarantined.push_back(unit);
  }
  return !blame.badUnits.empty();
}

std::optional<Judgement> Recovery::recover(SubmittedLaunch& launch, const FailedRun& failed,
                                           Rewind* rewind, Fault& fault) {
  constexpr int kMostRuns = 4;
  LaunchPlan& plan = launch.plan;
  Queue& queue = launch.verdicts().queue();
  compareEveryMirror(plan);
  Fault latest = fault;
  for (int run = 0; run < kMostRuns; ++run) {
    restoreOriginals(queue, plan);
    const bool fewerUnits = quarantineBadUnits(launch, latest, fault);
    if (!bench_.units.hasSpareUnits() ||
        (fault.diagnosis == Diagnosis::Permanent && fault.quarantined.empty()))
      return giveUp(fault, kNoSpare);
    if (run > 0 && !fewerUnits) break;
    if (varies(*plan.kernel) && !plan.checkpointed) return giveUp(fault, kVaries);
    if (plan.inPlace && !plan.work && !canBeSaved(plan)) return giveUp(fault, kCannotBeSaved);
    if (plan.inPlace && plan.isUnordered) return giveUp(fault, kUnordered);
    if (plan.inPlace && !plan.checkpointed && !rewind)
      return giveUp(fault, options_->checkpoint ? kNoCheckpoint : kInPlace);
    if (rewind) {
      rewind->restore();
    } else {
      restoreMirrors(queue, plan);
    }
    Judgement again = launch.runAgain();
    if (again.verdict == Verdict::SharedUnit)
      return giveUp(fault, "the second run's replicas shared a unit");
    if (again.verdict != Verdict::Agreed) {
      latest = describeAndLocate(bench_, launch, again);
      continue;
    }
    std::string doubt = failed.doubtAbout(bench_, launch, again.slot);
    if (doubt.empty() && rewind && !rewind->repeatsAReplica()) doubt = kOtherResult;
    const InputEvidence inputs =
        doubt.empty() ? examineInputs(bench_, queue, plan) : InputEvidence{.doubt = doubt};
    if (!fault.diagnosis) fault.diagnosis = Diagnosis::Transient;
    if (!inputs.doubt.empty()) return giveUp(fault, inputs.doubt);
    fault.evidence = inputs.evidence;
    fault.resolution = causeOf(fault) + "recovered by running the launch again";
    return again;
  }
  if (!fault.diagnosis) fault.diagnosis = Diagnosis::Unexplained;
  return giveUp(fault, kRecurs);
}

}  // namespace twofold
