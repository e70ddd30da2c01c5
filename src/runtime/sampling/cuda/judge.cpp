#include "runtime/sampling/cuda/judge.h"

#include <algorithm>

#include "runtime/sampling/cuda/test_case.h"
#include "support/origin.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

using Kind = Explanation::Kind;

void countAsCompared(const TakenSample& sample) {
  sample.kernel->tally.countSample(static_cast<uint64_t>(sample.seconds * 1e9));
}

Reason unconfinedReason() {
  return {ReasonCode::SharedUnit,
          "its replays differ, and other work kept them off the SMs that were chosen, so a bad SM "
          "cannot be ruled out; run 'twofold screen'"};
}

SampledFault faultOf(const Explanation& found) {
  if (found.kind == Kind::BadUnits) return {SampledFault::Kind::BadUnits, found.badUnits};
  if (found.kind == Kind::BadSide) return {SampledFault::Kind::BadSide};
  return {found.hitReplay ? SampledFault::Kind::HitReplay : SampledFault::Kind::HitProgram};
}

}  // namespace

void TakenSample::countAsSkipped(const Reason& reason) const {
  kernel->code->countAsSkipped(reason);
}

void Judge::plantIfDue(TakenSample& sample) {
  const FaultSpec* spec =
      alarm_.faultToPlant(*sample.kernel->code, sample.kernel->agreeingSamples, device_.units);
  if (!spec) return;
  sample.stored.flip = uint64_t{1} << spec->bit % 8;
  if (lasts(*spec)) sample.stored.flippingUnit = spec->unit.value_or(0);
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
  // Arrays that outgrow their windows run into each other.
  const bool varies = found.kind == Kind::Nondeterministic;
  if (varies && !sample.stored.sample.hasWindows) {
    described.noteNondeterministic();
    kernel.whyNot = described.whyOnce;
    return sample.countAsSkipped(kernel.whyNot.value_or(Reason{}));
  }
  if (varies || found.kind == Kind::Unfaithful) {
    const Reason reason{ReasonCode::UnsupportedMemory,
                        "its results depend on addresses, or on memory that was not copied"};
    if (++kernel.unfaithfulSamples >= kMostUnfaithful) kernel.whyNot = reason;
    return sample.countAsSkipped(reason);
  }
  countAsCompared(sample);
  const bool isTrusted = kernel.agreeingSamples >= kSamplesToTrust &&
                         !described.mayTurnNondeterministic() &&
                         described.habit != Habit::LeavesScratch;
  if (found.kind == Kind::BadUnits || found.kind == Kind::BadSide ||
      (found.kind == Kind::Transient && isTrusted)) {
    return report(replayer, sample, found);
  }
  if (found.kind == Kind::OtherWriter) return;
  kernel.tally.countUnexplained();
  if (found.kind == Kind::Unconfined) {
    // Each such examination holds the job up until the fence has timed out.
    if (!isTrusted || ++kernel.unfaithfulSamples >= kMostUnfaithful)
      kernel.whyNot = unconfinedReason();
  } else if (!isTrusted && ++kernel.unfaithfulSamples >= kMostUnfaithful) {
    kernel.whyNot = inexplicableReason();
  }
}

void Judge::report(Replayer& replayer, const TakenSample& sample, const Explanation& found) {
  Fault fault =
      Alarm::describe(faultOf(found), *sample.kernel->code, sample.number + 1, sample.start);
  fault.resolution += saveCase(replayer, sample, fault);
  alarm_.raise(fault);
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
