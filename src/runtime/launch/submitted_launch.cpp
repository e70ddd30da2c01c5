#include "runtime/launch/submitted_launch.h"

#include <algorithm>

#include "manifest/control_block.h"
#include "runtime/launch/checkpoint.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/launch/logging.h"
#include "runtime/launch/mirror_use.h"
#include "support/text.h"

namespace twofold {
namespace {

// With doubling pauses, these wait about four seconds for a side that other work occupies.
constexpr uint32_t kMaxAttempts = 14;
constexpr uint32_t kMaxAttemptsWhenStarved = 5;
constexpr size_t kMaxResidentGroups = size_t{1} << 18;

constexpr const char* kSharedUnit =
    "the replicas agreed, but not on disjoint units; other work or CPU affinity may have confined "
    "or moved them";
constexpr const char* kEscaped =
    "it followed a pointer in memory to managed, mapped or module memory, and wrote there";

std::vector<uint32_t> masksOf(const ReplicaUnits& units) {
  constexpr size_t kWords = layout::kMaxUnits / 32;
  std::vector<uint32_t> masks(2 * kWords);
  for (size_t replica = 0; replica < 2; ++replica) {
    for (const uint32_t unit : units.at(replica))
      masks.at(replica * kWords + unit / 32) |= 1U << unit % 32;
  }
  return masks;
}

}  // namespace

void LaunchTrack::placeOwnKernels() {
  if (options.freeze && !std::exchange(frozeOwnKernels, true)) {
    checker.kernels().freeze();
    summer.kernels().freeze();
  }
  if (!units.hasQuarantine()) return;
  for (OwnKernels* kernels : {&checker.kernels(), &summer.kernels()}) {
    if (const std::optional<std::string> why = kernels->avoidQuarantine())
      recorder.note("Twofold's own kernels cannot avoid quarantined units: " + *why);
  }
}

void SubmittedLaunch::enqueueWork() {
  Checker& checker = track_->checker;
  track_->slots.placeRecords(queue(), site, plan.chunking.chunks);
  if (plan.expected.selfPlaced) track_->slots.updateSides(queue());
  track_->witnesses.enqueue(queue(), plan, site);
  for (uint32_t index = 0; index < plan.arguments.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    for (const ByteRange& range : argument.refreshes)
      checker.refresh(queue(), site, argument.regionMemory(), argument.mirror, range, index);
  }
  track_->history.enqueueSaves(queue(), plan, site);
  enqueueReplicas(queue(), plan, site, checker.observer());
}

void SubmittedLaunch::enqueueChecks() {
  const Checker& checker = track_->checker;
  const Expectation& expected = plan.expected;
  if (plan.watchesRecords) {
    track_->slots.deferCheck(site, expected.chunks);
  } else if (plan.hasShadow() && (expected.chunks != 0 || expected.blocks == 0)) {
    // Either kernel gives the token.
    checker.checkRecords(queue(), site, expected.chunks, expected.selfPlaced);
  }
  for (uint32_t index = 0; index < plan.arguments.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    if (argument.refreshesAtomics) {
      const size_t start = argument.surrounding->address() - plan.heap.offset;
      checker.refreshAtomics(queue(), site, argument.surrounding, argument.mirror,
                             {start, argument.region.range.size});
    }
    if (plan.shape.logs() && argument.mirrored && argument.written) {
      checker.refresh(queue(), site, argument.regionMemory(), argument.mirror,
                      {0, argument.region.range.size}, index);
    }
    if (!argument.compared) continue;
    checker.compare(queue(), site, argument.regionMemory(), argument.mirror,
                    argument.region.range.size, index);
  }
  if (track_->options.deadline) {
    enqueued = HostClock::now();
    hasEnded = queue().watchEnd();
  }
}

// One that cannot place itself stays on its partitions, and is checked there as before.
void SubmittedLaunch::leavePartitions() try {
  placeItself(plan, track_->checker.device().info());
} catch (const Unprotectable& why) {
  track_->recorder.note(
      formatted("{} cannot avoid a quarantined unit: {}", plan.kernel->name(), why.what()));
}

bool SubmittedLaunch::turnToLog() try {
  twofold::turnToLog(plan, track_->checker.device().info(), track_->units, track_->mirrors);
  return true;
} catch (const Unprotectable&) {
  return false;
}

void SubmittedLaunch::replay() {
  if (plan.canTurnToLog && plan.kernel->rewritten()->hasRaced) turnToLog();
  track_->placeOwnKernels();
  if (plan.strategy.placing == Placing::Partitions && !plan.work && track_->units.hasQuarantine())
    leavePartitions();
  enqueueWork();
  enqueueChecks();
}

void SubmittedLaunch::enqueueRestOfPrimary() {
  plan.log.lead = kAnywhere;
  track_->slots.liftHalt(queue());
  enqueueReplicas(queue(), plan, site, track_->checker.observer());
}

void SubmittedLaunch::clearSite() const {
  track_->slots.clear(queue(), site, plan.chunking.chunks);
}

Judgement SubmittedLaunch::runAgain() {
  for (PlannedArgument& argument : plan.arguments) {
    argument.refreshes.clear();
    if (argument.witness) argument.witness->toSum.clear();
  }
  plan.saves.clear();
  clearSite();
  replay();
  return finish(track_->verdicts.judgeAgain());
}

bool SubmittedLaunch::hasOverflowed(std::span<const uint32_t> slot) const {
  return plan.shape.logs() && slot[layout::kLogOverflowed] != 0;
}

bool SubmittedLaunch::hasEscaped(std::span<const uint32_t> slot) const {
  return plan.mayEscape && slot[layout::kEscaped] != 0;
}

Verdict SubmittedLaunch::judge(std::span<const uint32_t> slot) {
  if (plan.fault && slot[layout::kFaultPlanted] != 0) {
    if (!track_->faultToPlant.isPlanted.exchange(true)) track_->recorder.faultPlanted();
    plan.faultIsSpent = !plan.fault->permanent;
  }
  // These are listed as unprotected when they are resolved. An overflow has also halted the queue.
  if (hasOverflowed(slot)) return Verdict::Malformed;
  if (!plan.hasShadow() || hasEscaped(slot)) return Verdict::Agreed;
  return twofold::judge(slot, site.epoch, plan.expected);
}

bool SubmittedLaunch::hasRun(std::span<const uint32_t> slot) const {
  return (plan.hasShadow() && !plan.heedsHalt()) ||
         (slot[layout::kToken] | slot[layout::kTickets] | slot[layout::kTickets + 1]) != 0;
}

// The tickets that were drawn stay drawn, so a further launch does only what is missing.
Judgement SubmittedLaunch::finish(Judgement judgement) {
  if (judgement.verdict != Verdict::Unfinished) return judgement;
  PendingVerdicts& verdicts = track_->verdicts;
  if (judgement.laterLaunchesRan)
    verdicts.fail(describeFailure("later launches ran before it was finished"));
  CommandObserver& observer = track_->checker.observer();
  const auto attempt = [&] {
    track_->slots.liftHalt(queue());
    enqueueReplicas(queue(), plan, site, observer);
    enqueueChecks();
    judgement = verdicts.judgeAgain();
    return judgement.verdict != Verdict::Unfinished;
  };
  const bool hopeless = track_->isStarved || observer.mayStallReplicas();
  for (uint32_t round = 0; round < (hopeless ? kMaxAttemptsWhenStarved : kMaxAttempts); ++round) {
    size_t& groups = plan.chunking.residentGroups;
    groups = std::min(groups * 4, kMaxResidentGroups);
    if (round >= 2) {
      const Unlocked unlocked;
      std::this_thread::sleep_for(std::chrono::milliseconds(1 << (round - 2)));
    }
    track_->isStarved = !attempt();
    if (!track_->isStarved) return judgement;
  }
  // The program needs its result even so. The records will show that it was not diverse.
  track_->slots.mergeSides(queue());
  if (!attempt()) verdicts.fail(describeFailure("a replica never ran"));
  return judgement;
}

void SubmittedLaunch::resolve(const Judgement& first) {
  Judgement judgement = finish(first);
  if (!passes(judgement.verdict) && !hasOverflowed(judgement.slot))
    judgement = track_->faultHandler.handle(*this, judgement);
  if (hasOverflowed(judgement.slot)) {
    clearSite();
    for (const PlannedArgument& argument : plan.arguments) {
      if (argument.mirrored && argument.written) copyToMirror(queue(), argument);
    }
    return listAsUnprotected(noteOverflow(plan));
  }
  if (!plan.hasShadow()) return listAsUnprotected(noSchemeReason(plan.kernel->method()));
  if (hasEscaped(judgement.slot)) {
    // No launch is behind it, and the shadow may have read what the primary wrote.
    track_->slots.discard();
    return abandon({ReasonCode::UnsupportedMemory, kEscaped});
  }
  if (plan.restorePoint) plan.restorePoint->add(plan, judgement.slot);
  if (judgement.verdict == Verdict::SharedUnit)
    return listAsUnprotected({ReasonCode::SharedUnit, kSharedUnit});
  if (judgement.slot[layout::kTwinsMissed] != 0) {
    track_->recorder.note(
        formatted("twin groups of kernel {} did not always run at the same time, so some stores "
                  "were compared only after they were committed",
                  plan.kernel->name()));
  }
  countVerdict(judgement.slot);
}

void SubmittedLaunch::countVerdict(std::span<const uint32_t> slot) const {
  const std::vector<uint32_t> probed =
      plan.work ? masksOf(plan.work->units) : std::vector<uint32_t>();
  plan.kernel->protectedTally(plan.scheme)
      .countVerdict(
          plan.expected.disjointUnits ? slot.subspan(layout::kUnitMasks) : std::span(probed),
          slot.subspan(layout::kTwinGaps, TwinGaps().size()), HostClock::now() - submitted);
}

void SubmittedLaunch::abandon(const Reason& reason) {
  distrustUses(plan);
  listAsUnprotected(reason);
}

void SubmittedLaunch::listAsUnprotected(const Reason& reason) const {
  plan.kernel->unprotectedTally(reason).countLaunch();
  plan.kernel->protectedTally(plan.scheme).uncountLaunch();
}

std::string SubmittedLaunch::describe() const {
  const std::string location = plan.variant ? plan.variant->manifest.location : "";
  return formatted("kernel {}{}, launch {}", plan.kernel->name(),
                   location.empty() ? "" : " (" + location + ")", plan.number);
}

Fault SubmittedLaunch::describeFailure(const std::string& what) const {
  return {.kind = FaultKind::Checker,
          .kernel = plan.kernel->name(),
          .launch = plan.number,
          .description = formatted("check failed in {}: {}", describe(), what)};
}

Fault SubmittedLaunch::describeHang(std::chrono::milliseconds deadline) const {
  return {.kind = FaultKind::Deadline,
          .kernel = plan.kernel->name(),
          .launch = plan.number,
          .description = formatted("{} did not end within its deadline of {} ms, and may hang",
                                   describe(), deadline.count())};
}

}  // namespace twofold
