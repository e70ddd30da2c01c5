// The part of Stream that deals with a launch that failed its check.
#include <algorithm>

#include "manifest/control_block.h"
#include "runtime/launch/stream.h"
#include "runtime/recovery/describe_fault.h"
#include "runtime/recovery/diagnosis.h"
#include "runtime/recovery/first_run.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr const char* kInPlace =
    "it updates its data in place, so its inputs are gone; --checkpoint saves them";
constexpr const char* kNoCheckpoint =
    "it updates its data in place, and there was no checkpoint: a user event was open, or memory "
    "ran out";
constexpr const char* kLaterLaunchesRan = "later launches have already run on its result";
constexpr const char* kNoSpare = "no spare unit is left to keep the replicas apart";

void copyToMirror(Queue& queue, const PlannedArgument& argument) {
  queue.copy(memoryOf(argument.regionMemory()), 0, memoryOf(argument.mirror), 0,
             argument.region.range.size);
}

// Through the driver's copies, since a kernel could land on the bad unit.
void restoreCheckpoint(Queue& queue, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!plan.checkpointed || !argument.written) continue;
    const ByteRange range = argument.region.range;
    queue.copy(*argument.region.allocation->checkpoints[0], range.offset,
               memoryOf(argument.regionMemory()), 0, range.size);
  }
}

// A mirror is never made anew from a checkpointed or unwritten original: it is the evidence if that
// was damaged.
void resetMirrors(Queue& queue, const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!plan.inPlace || !argument.written || !argument.mirrored) continue;
    if (!plan.checkpointed) {
      copyToMirror(queue, argument);
      continue;
    }
    const ByteRange range = argument.region.range;
    queue.copy(*argument.region.allocation->checkpoints[1], range.offset, memoryOf(argument.mirror),
               0, range.size);
  }
}

bool sharesUncheckedInputs(const Protector& protector, const LaunchPlan& plan) {
  return !protector.run().options.guardAll &&
         std::ranges::any_of(plan.arguments, [](const PlannedArgument& argument) {
           return argument.region && !argument.written && !argument.mirrored;
         });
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

}  // namespace

void Stream::saveCheckpoint(LaunchPlan& plan) {
  if (!protector_->run().options.checkpoint || !plan.inPlace || mode_ == Mode::Isolated) return;
  // The copy does not heed a halt, and there is room for only one.
  settleLaunches();
  const auto save = [&](const Region& region, size_t replica, const DeviceArgument& from,
                        ByteRange part) {
    std::shared_ptr<Memory>& checkpoint = region.allocation->checkpoints.at(replica);
    if (!checkpoint) checkpoint = protector_->device().allocate(region.allocation->size(), {});
    queue_->copy(memoryOf(from), part.offset, *checkpoint, region.range.offset + part.offset,
                 part.size);
  };
  try {
    for (const PlannedArgument& argument : plan.arguments) {
      if (!argument.written) continue;
      const ByteRange all{0, argument.region.range.size};
      save(argument.region, 0, argument.regionMemory(), all);
      if (argument.mirrored) save(argument.region, 1, argument.mirror, all);
    }
    // Of any argument, since an alias may hold the refresh of a written one.
    for (const PlannedArgument& argument : plan.arguments) {
      for (const ByteRange& stale : argument.refreshes) {
        if (argument.region.allocation->checkpoints[1])
          save(argument.region, 1, argument.regionMemory(), stale);
      }
    }
  } catch (const DriverError&) {
    protector_->run().journal->addNote(
        formatted("there is no memory for a checkpoint of {}, so it cannot be recovered",
                  plan.kernel->name()));
    return;
  }
  plan.checkpointed = true;
}

FaultRecord Stream::describeFirst(const Judgement& judgement) {
  const Pending& launch = pending_.front();
  return describeFault(*protector_, *queue_, launch.plan, launch.site, judgement.slot,
                       judgement.verdict);
}

void Stream::handleFault(const Judgement& judgement) {
  const HostClock::time_point detected = HostClock::now();
  const Policy policy = protector_->run().options.onMismatch;
  const Pending& launch = pending_.front();
  // Before the search for the writer of a byte, which runs the shadow again.
  const FirstRun first(*queue_, launch.plan, launch.site, judgement.slot);
  FaultRecord fault = describeFirst(judgement);
  fault.secondsToVerdict = std::chrono::duration<double>(detected - launch.submitted).count();
  protector_->reportDetected(fault);

  if (policy == Policy::Continue && !judgement.laterLaunchesRan) {
    clearFirst();
    for (const PlannedArgument& argument : launch.plan.arguments) {
      if (argument.mirrored) copyToMirror(*queue_, argument);
    }
    fault.resolution = "the program went on with the primary's result, which may be wrong";
    concludeFirst(judgement);
    return protector_->reportResolved(fault);
  }
  std::optional<Judgement> agreed;
  try {
    if (policy == Policy::Recover) agreed = recoverFirst(judgement, first, fault);
  } catch (const DriverError& error) {
    if (protector_->run().injector) throw;
    fault.resolution = formatted("not recovered: the driver failed ({})", error.what());
  }
  if (!agreed) {
    if (judgement.verdict != Verdict::NeverRan) countVerdict(launch, judgement.slot);
    stop(fault);
  }
  fault.recovered = true;
  fault.secondsToRecovery = secondsSince(detected);
  concludeFirst(*agreed);
  protector_->reportResolved(fault);
}

void Stream::clearFirst() {
  const LaunchSite& site = pending_.front().site;
  const auto zeroWords = [&](Memory& memory, size_t first, size_t count) {
    queue_->zero(memory, first * sizeof(uint32_t), count * sizeof(uint32_t));
  };
  zeroWords(*control_, layout::kHalt, 1);
  zeroWords(*control_, site.slot, protector_->checker().slotWords());
  zeroWords(*site.records, size_t{site.firstRecord} * layout::kRecordWords,
            size_t{2} * pending_.front().plan.chunking.chunks * layout::kRecordWords);
}

// Returns whether it left out a further unit.
bool Stream::quarantineBadUnits(const FaultRecord& latest, FaultRecord& fault) {
  const LaunchPlan& plan = pending_.front().plan;
  if (!latest.groups || !plan.expected.disjointUnits) return false;
  Diagnosis diagnosis;
  try {
    diagnosis =
        diagnose(*protector_, *queue_, plan, latest.groups->front() / plan.chunking.groupsPerChunk,
                 latest.units, [&] { resetMirrors(*queue_, plan); });
  } catch (const Unprotectable&) {
    return false;
  }
  if (diagnosis.lacksReferee || !diagnosis.badUnits.empty()) fault.diagnosis = "permanent";
  for (const uint32_t unit : diagnosis.badUnits) {
    protector_->quarantine(unit, fault.description);
    fault.quarantined.push_back(unit);
  }
  return !diagnosis.badUnits.empty();
}

std::optional<Stream::Judgement> Stream::recoverFirst(const Judgement& judgement,
                                                      const FirstRun& first, FaultRecord& fault) {
  constexpr int kMostRuns = 4;
  LaunchPlan& plan = pending_.front().plan;
  const auto resolve = [&](const std::string& obstacle) {
    std::string cause;
    if (!fault.quarantined.empty()) {
      std::ranges::sort(fault.quarantined);
      cause = formatted("unit {} gives the same wrong answer on every replay, and is quarantined; ",
                        describeRanges(fault.quarantined));
    } else if (fault.diagnosis == "permanent") {
      cause = "the two units differ on every replay, and 'twofold screen' may tell which is bad; ";
    } else if (fault.diagnosis == "transient") {
      cause = "it did not recur, so it was a transient fault or a rare data race; ";
    }
    fault.resolution = cause + (obstacle.empty() ? "recovered by running the launch again"
                                                 : "not recovered: " + obstacle);
    if (obstacle.empty() && sharesUncheckedInputs(*protector_, plan))
      fault.resolution += ", if the inputs that the replicas share are intact";
    return std::nullopt;
  };
  if (judgement.laterLaunchesRan) return resolve(kLaterLaunchesRan);
  for (PlannedArgument& argument : plan.arguments) argument.refreshes.clear();
  compareEveryMirror(plan);

  FaultRecord latest = fault;
  for (int run = 0; run < kMostRuns; ++run) {
    restoreCheckpoint(*queue_, plan);
    const bool fewerUnits = quarantineBadUnits(latest, fault);
    if (!protector_->hasSpareUnits() ||
        (fault.diagnosis == "permanent" && fault.quarantined.empty()))
      return resolve(kNoSpare);
    if (run > 0 && !fewerUnits) break;
    if (plan.inPlace && !plan.checkpointed)
      return resolve(protector_->run().options.checkpoint ? kNoCheckpoint : kInPlace);
    if (fewerUnits) {
      for (Pending& launch : pending_) {
        if (launch.plan.arrangement == Arrangement::Partitioned) leavePartitions(launch.plan);
      }
    }
    resetMirrors(*queue_, plan);
    clearFirst();
    enqueueWork(pending_.front());
    enqueueChecks(pending_.front());
    const Judgement again = finishFirst(judgeFirst(1).front());
    if (again.verdict == Verdict::Agreed) {
      if (fault.diagnosis.empty()) fault.diagnosis = "transient";
      const std::string doubt = first.doubtAbout(*queue_, plan, again.slot);
      resolve(doubt);
      return doubt.empty() ? std::optional(again) : std::nullopt;
    }
    if (again.verdict == Verdict::SharedUnit)
      return resolve("the second run's replicas shared a unit");
    latest = describeFirst(again);
  }
  if (fault.diagnosis.empty()) fault.diagnosis = "unexplained";
  return resolve(
      "it recurs on any units, so the cause is a data race in the kernel, data that is already "
      "corrupt, or a widespread defect");
}

// One that cannot place itself stays on its partitions, and is checked there as before.
void Stream::leavePartitions(LaunchPlan& plan) const try {
  placeItself(plan, protector_->device().info());
} catch (const Unprotectable& why) {
  protector_->run().journal->addNote(
      formatted("{} cannot avoid a quarantined unit: {}", plan.kernel->name(), why.what()));
}

void Stream::stop(const FaultRecord& fault) {
  failure_ = fault.description + (fault.resolution.empty() ? "" : "; " + fault.resolution);
  protector_->reportResolved(fault);
  throw FaultDetected(failure_);
}

void Stream::fail(FaultRecord fault) {
  if (!pending_.empty()) fault.secondsToVerdict = secondsSince(pending_.front().submitted);
  protector_->reportDetected(fault);
  stop(fault);
}

}  // namespace twofold
