#include "runtime/sampling/cuda/judge.h"

#include <algorithm>
#include <bit>

#include "runtime/sampling/cuda/test_case.h"
#include "support/origin.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

using Kind = Explanation::Kind;

// Before so many samples of a kernel have agreed, one that does not says nothing of the device.
constexpr uint64_t kSamplesToTrust = 3;
constexpr uint32_t kMostUnfaithful = 3;

void countAsCompared(const TakenSample& sample) {
  sample.kernel->tally.countSample(static_cast<uint64_t>(sample.seconds * 1e9));
}

// Searches take seconds, so ever fewer of a kernel's disturbed samples get one.
bool isDueForExamination(uint64_t disturbedSamples) {
  return std::has_single_bit(disturbedSamples) && std::countr_zero(disturbedSamples) % 2 == 0;
}

}  // namespace

void TakenSample::countAsSkipped(const Reason& reason) const {
  Journal::Tally other = kernel->code->unprotectedTally(reason);
  kernel->tally.moveLaunches(1, other);
  kernel->tally.countSkip();
}

void Judge::plantIfDue(TakenSample& sample) {
  if (!fault_.spec) return;
  const FaultSpec& spec = *fault_.spec;
  if (!(spec.kernel.empty() || sample.kernel->code->answersTo(spec.kernel)) ||
      ++samplesForFault_ < spec.launch)
    return;
  const bool lasts = spec.unit.has_value() || spec.permanent;
  if (!lasts && (sample.kernel->agreeingSamples < kSamplesToTrust || fault_.isPlanted)) return;
  if (!fault_.isPlanted.exchange(true)) recorder_.faultPlanted();
  sample.stored.flip = uint64_t{1} << spec.bit % 8;
  if (lasts) sample.stored.flippingUnit = spec.unit.value_or(0);
}

bool Judge::isSettled(const TakenSample& sample) {
  WatchedKernel& kernel = *sample.kernel;
  const Difference found = Replayer::differenceOf(sample.stored);
  if (kernel.whyNot) {
    sample.countAsSkipped(*kernel.whyNot);
    return true;
  }
  const bool mayBeDisturbed = found.changed == 0 && !(sample.wasAlone && sample.hadOneThread);
  if (!found.isNone() && (!mayBeDisturbed || isDueForExamination(++kernel.disturbedSamples)))
    return false;
  ++kernel.agreeingSamples;
  countAsCompared(sample);
  return true;
}

void Judge::examineAndRecord(Replayer& replayer, TakenSample& sample) {
  WatchedKernel& kernel = *sample.kernel;
  if (kernel.whyNot) return sample.countAsSkipped(*kernel.whyNot);
  Mismatch mismatch{.seen = Replayer::differenceOf(sample.stored),
                    .wasAlone = sample.wasAlone && sample.hadOneThread};
  mismatch.deservesSearch = mismatch.wasAlone || mismatch.seen.changed != 0;
  const std::vector<uint32_t> good = units_.goodUnits();
  for (uint32_t unit = 0; unit < device_.units; ++unit) {
    if (!std::ranges::binary_search(good, unit)) mismatch.knownBadUnits.insert(unit);
  }
  const Explanation found = examine(replayer, sample.stored, device_, mismatch);
  UnchangedKernel& described = *sample.stored.sample.launch.kernel;
  if (found.kind == Kind::Nondeterministic) {
    described.noteNondeterministic();
    kernel.whyNot = described.whyOnce;
    return sample.countAsSkipped(kernel.whyNot.value_or(Reason{}));
  }
  if (found.kind == Kind::Unfaithful) {
    const Reason reason{ReasonCode::UnsupportedMemory,
                        "its results depend on addresses, or on memory that was not copied"};
    if (++kernel.unfaithfulSamples == kMostUnfaithful) kernel.whyNot = reason;
    return sample.countAsSkipped(reason);
  }
  countAsCompared(sample);
  const bool isTrusted = kernel.agreeingSamples >= kSamplesToTrust &&
                         described.habit != Habit::MayTurnNondeterministic &&
                         described.habit != Habit::LeavesScratch;
  if (found.kind == Kind::BadUnits || found.kind == Kind::BadSide ||
      (found.kind == Kind::Transient && isTrusted)) {
    return report(replayer, sample, found);
  }
  if (found.kind == Kind::OtherWriter) return;
  kernel.tally.countUnexplained();
  if (!isTrusted && ++kernel.unfaithfulSamples == kMostUnfaithful)
    kernel.whyNot = {ReasonCode::Nondeterministic,
                     "its replays differ from it, for no known reason"};
}

void Judge::report(Replayer& replayer, const TakenSample& sample, const Explanation& found) {
  Fault fault{.kernel = sample.kernel->code->name(),
              .launch = sample.number + 1,
              .quarantined = found.badUnits,
              .secondsToVerdict = secondsSince(sample.start)};
  fault.description = formatted("mismatch in kernel {}, launch {}: its replay gave other results",
                                fault.kernel, fault.launch);
  if (found.kind == Kind::BadUnits) {
    fault.diagnosis = Diagnosis::Permanent;
    fault.resolution =
        formatted("unit {} keeps erring where all others agree", describeRanges(found.badUnits));
  } else if (found.kind == Kind::BadSide) {
    fault.diagnosis = Diagnosis::Unexplained;
    fault.resolution = "one half of the device keeps erring, but no single unit does";
  } else {
    fault.diagnosis = Diagnosis::Transient;
    fault.resolution = formatted("all further replays agreed, so a transient fault has hit {}",
                                 found.hitReplay ? "the first one" : "the program's own results");
  }
  for (const uint32_t unit : found.badUnits)
    units_.quarantine(unit, "it kept erring in " + fault.kernel);
  fault.resolution += saveCase(replayer, sample, fault);
  recorder_.faultDetected(fault);
  recorder_.faultResolved(fault);
  if (options_.onMismatch == Policy::Stop)
    throw FaultDetected(fault.description + "; " + fault.resolution);
}

// Says what became of it, as a further clause.
std::string Judge::saveCase(Replayer& replayer, const TakenSample& sample, const Fault& fault) {
  // A bad unit would otherwise fill the disk.
  constexpr uint32_t kMostCases = 4;
  if (settings_.caseFolder.empty() || savedCases_ == kMostCases) return "";
  const std::string image = sample.kernel->image ? sample.kernel->image() : "";
  if (image.empty()) return "; no case is saved, since its module is not all that it needs";
  const Origin now = currentOrigin();
  TestCase testCase{.symbol = sample.kernel->code->symbol(),
                    .image = image,
                    .sample = sample.stored.sample,
                    .time = now.started,
                    .host = now.host,
                    .device = device_.name,
                    .deviceUuid = device_.uuid,
                    .finding = fault.resolution};
  for (size_t extent = 0; extent < testCase.sample.extents.size(); ++extent)
    testCase.inputs.push_back(replayer.readInputs(sample.stored, extent));
  ++savedCases_;
  try {
    return "; the case is in " +
           whileUnlocked([&] { return save(testCase, settings_.caseFolder); }).string();
  } catch (const UsageError& error) {
    return formatted("; no case is saved: {}", error.what());
  }
}

}  // namespace twofold::cuda
