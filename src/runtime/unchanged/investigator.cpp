#include "runtime/unchanged/investigator.h"

#include <algorithm>

#include "runtime/check/caught_faults.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

constexpr const char* kWouldRecover = "; --checkpoint would recover it";

std::string describeFailure(const Error& error) {
  return formatted("finding its cause failed: {}", error.what());
}

}  // namespace

bool Investigator::mayRecover() const {
  return work_.options.checkpoint && work_.options.onMismatch == Policy::Recover;
}

void Investigator::conclude(const Fault& fault) const {
  work_.recorder.faultDetected(fault);
  work_.recorder.faultResolved(fault);
  if (!fault.secondsToRecovery && !fault.raised && work_.options.onMismatch != Policy::Continue)
    throw FaultDetected(fault.description + "; " + fault.resolution);
}

void Investigator::leaveOutQuarantined() {
  const std::set<uint32_t> bad = quarantine_.unitsOf(work_.device.info());
  if (bad == work_.halves.leftOut()) return;
  work_.map.noteChange();
  work_.halves.leaveOut(bad);
}

void Investigator::diagnose(Fault& fault, const UnchangedKernel& kernel,
                            const TrialOutcome& trial) {
  fault.kernel = kernel.code->name();
  if (trial.badUnits.empty()) {
    fault.diagnosis = Diagnosis::Unexplained;
    fault.resolution = formatted(
        "one half of the device keeps erring in {}, but no single unit does", fault.kernel);
    return;
  }
  fault.diagnosis = Diagnosis::Permanent;
  fault.resolution =
      formatted("unit {} keeps erring in {} where all others agree, and is quarantined",
                describeRanges(trial.badUnits), fault.kernel);
  for (const uint32_t unit : trial.badUnits) {
    fault.quarantined.push_back(unit);
    units_.quarantine(unit, "it kept erring in " + fault.kernel);
  }
}

// Nothing if it is a fault, which may have been recovered.
std::optional<Investigator::Outcome> Investigator::replay(Fault& fault, const History& history,
                                                          const RangeSet& scratch) {
  const HostClock::time_point start = HostClock::now();
  Comparer& comparer = work_.comparer;
  const Ranges memory = work_.map.copied().parts();
  RangeSet results = work_.map.copied();
  for (const ByteRange& range : scratch.parts()) results.remove(range);
  const auto contents = [&] {
    return comparer.run(results.parts(), reconcile::kHashContents).contents;
  };
  const std::array<uint64_t, 2> firstResults = contents();
  Store originals = emptyStore_;
  if (!originals.grow(bytesIn(memory), SIZE_MAX))
    throw DriverError("there is no memory for a replay");
  originals.save(memory, 0, comparer.stream());
  comparer.queue().finish();

  Replay replay(work_, planted_, history, scratch);
  ReplayOutcome outcome = replay.complete();
  if (!outcome.fault && !replay.explainsDifferences() && !planted_.isCampaignsTransient()) {
    const ReplayOutcome further = replay.searchFurther();
    const bool needsResults = mayRecover() || isInCheckedBlock() || replay.explainsDifferences();
    if (further.fault || needsResults) outcome = further.fault ? further : replay.complete();
  }
  while (outcome.fault) {
    diagnose(fault, *outcome.faultyKernel, *outcome.fault);
    if (!mayRecover() || outcome.fault->badUnits.empty()) break;
    leaveOutQuarantined();
    outcome = replay.complete();
  }
  work_.map.noteChange();
  const bool isExplained = !fault.diagnosis && replay.explainsDifferences();
  for (const std::shared_ptr<UnchangedKernel>& kernel : replay.nondeterministic())
    ledger_.writeOff(kernel->whyOnce.value_or(Reason{}), kernel.get());
  if (isExplained && outcome.isWhole) return Outcome::Repaired;
  if (!fault.diagnosis && !isExplained) {
    fault.diagnosis = outcome.isWhole ? Diagnosis::Transient : Diagnosis::Unexplained;
    fault.resolution = outcome.isWhole
                           ? "every replay agreed with itself, so the fault was transient"
                           : "a replay does not give what the program has seen before";
  }
  // Had the checkpoint been damaged, the replay would not give what one of the replicas gave.
  if (mayRecover() && outcome.isWhole && std::ranges::count(firstResults, contents()[0]) != 0) {
    fault.secondsToRecovery = secondsSince(start);
    fault.evidence = {Evidence::Checkpoint, Evidence::Duplicate};
    fault.resolution += "; it was recovered by a replay from the last agreed state";
    return std::nullopt;
  }
  if (!work_.options.checkpoint && fault.diagnosis != Diagnosis::Unexplained)
    fault.resolution += kWouldRecover;
  originals.restore(memory, 0, comparer.stream());
  comparer.queue().finish();
  if (!isExplained) return std::nullopt;
  work_.recorder.noteGap(
      "a kernel turned nondeterministic after some of its results had left the GPU, so what was "
      "computed from its data could not be replayed, and was used unchecked");
  ledger_.writeOff(
      {ReasonCode::Nondeterministic,
       "it ran when another kernel turned nondeterministic, and could not be replayed"});
  return Outcome::Unchecked;
}

Investigator::Outcome Investigator::resolve(Fault fault, const History* history,
                                            const RangeSet& scratch, bool mayDiffer) {
  try {
    if (!history) {
      fault.resolution =
          "there was no checkpoint to replay it from; with --checkpoint Twofold names the kernel "
          "and the unit, and tells a fault from a kernel that has turned nondeterministic";
    } else if (const std::optional<Outcome> harmless = replay(fault, *history, scratch)) {
      return *harmless;
    }
  } catch (const Error& error) {
    // The originals may hold half a replay, with which no policy goes on.
    fault.resolution = describeFailure(error);
    conclude(fault);
    throw FaultDetected(fault.description + "; " + fault.resolution);
  }
  ledger_.credit();
  // Any other replay may have left the mirror halfway, or with a bad unit's results.
  const bool staysVisible = mayDiffer && (!history || fault.diagnosis == Diagnosis::Transient);
  if (!fault.secondsToRecovery) catchFault(fault, staysVisible ? Damage::Visible : Damage::Hidden);
  conclude(fault);
  if (fault.raised && staysVisible) return Outcome::StillDiffers;
  return fault.secondsToRecovery ? Outcome::Repaired : Outcome::Unchecked;
}

bool Investigator::resolve(const UnchangedKernel& kernel, const TrialOutcome& trial) {
  const HostClock::time_point start = HostClock::now();
  Fault fault{.launch = kernel.launches + 1, .units = work_.halves.units()};
  fault.description =
      formatted("mismatch in kernel {}, launch {}: its runs on the same inputs differ",
                kernel.code->name(), fault.launch);
  try {
    diagnose(fault, kernel, trial);
    if (!trial.badUnits.empty() && !work_.options.checkpoint) fault.resolution += kWouldRecover;
    if (!trial.badUnits.empty() && mayRecover()) {
      leaveOutQuarantined();
      fault.secondsToRecovery = secondsSince(start);
      fault.evidence = {Evidence::Duplicate};
    }
  } catch (const Error& error) {
    fault.resolution += "; " + describeFailure(error);
  }
  if (!fault.secondsToRecovery) catchFault(fault, Damage::Hidden);
  conclude(fault);
  return fault.secondsToRecovery.has_value();
}

}  // namespace twofold::cuda
