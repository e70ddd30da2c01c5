#include "runtime/sampling/opencl/judge.h"

namespace twofold::opencl {
namespace {

using Kind = Explanation::Kind;

Reason otherWriterReason() {
  return {ReasonCode::SharedState, "other commands may have written its buffers while it ran"};
}

void countAsCompared(const TakenSample& sample) {
  sample.watched->tally.countSample(static_cast<uint64_t>(sample.seconds * 1e9));
}

}  // namespace

void TakenSample::countAsSkipped(const Reason& reason) const {
  sample.kernel->countAsSkipped(reason);
}

void Judge::plantIfDue(const Replayer& replayer, TakenSample& sample) {
  const uint64_t agreeing = sample.watched->agreeingSamples;
  const bool isPlaced = sample.plan && !replayer.sides()[0].empty();
  const auto endOf = [&](size_t side) { return std::ranges::max(replayer.sides().at(side)) + 1; };
  // Without units, a lasting fault shows as a transient in each sample of a trusted kernel.
  const uint32_t units = isPlaced ? std::max(endOf(0), endOf(1)) : 0;
  const FaultSpec* spec = alarm_.faultToPlant(*sample.sample.kernel, agreeing, units);
  if (!spec) return;
  sample.fault = {.bit = spec->bit, .keepsItsBit = spec->permanent};
  if (isPlaced && lasts(*spec)) sample.fault->unit = spec->unit.value_or(0);
}

void Judge::record(Replayer& replayer, TakenSample& sample, const Replayer::FirstReplay& replay) {
  WatchedKernel& kernel = *sample.watched;
  if (kernel.whyNot) return sample.countAsSkipped(*kernel.whyNot);
  const Mismatch mismatch{replay.ofProgram(), replay.ofReplay(), sample.wasAlone};
  if (mismatch.ofProgram == mismatch.ofReplay) {
    ++kernel.agreeingSamples;
    return countAsCompared(sample);
  }
  if (!sample.wasAlone && !isDueForExamination(++kernel.disturbedSamples))
    return sample.countAsSkipped(otherWriterReason());
  recordMismatch(sample, examine(replayer, sample, device_, mismatch));
}

void Judge::recordMismatch(const TakenSample& sample, const Explanation& found) {
  WatchedKernel& kernel = *sample.watched;
  if (found.kind == Kind::OtherWriter) return sample.countAsSkipped(otherWriterReason());
  if (found.kind == Kind::Nondeterministic) {
    Reason reason{ReasonCode::Nondeterministic, "its results vary from run to run"};
    if (!found.whyNoUnit.empty())
      reason.text += ", which a bad unit could cause too, since " + found.whyNoUnit;
    kernel.whyNot = reason;
    return sample.countAsSkipped(reason);
  }
  countAsCompared(sample);
  if (found.kind == Kind::RewritingDiffers) {
    kernel.replaysUnchanged = true;
    return;
  }
  const bool isTrusted = kernel.agreeingSamples >= kSamplesToTrust;
  const bool keepsErring = found.fault.kind == SampledFault::Kind::BadUnits ||
                           found.fault.kind == SampledFault::Kind::BadSide;
  if (found.kind == Kind::Fault && (keepsErring || isTrusted)) return report(sample, found);
  kernel.tally.countUnexplained();
  if (!isTrusted && ++kernel.unfaithfulSamples == kMostUnfaithful)
    kernel.whyNot = inexplicableReason();
}

void Judge::report(const TakenSample& sample, const Explanation& found) {
  Fault fault = Alarm::describe(found.fault, *sample.sample.kernel, sample.number, sample.start);
  if (!found.whyNoUnit.empty())
    fault.resolution += "; no unit can be named, since " + found.whyNoUnit;
  if (!settings_.caseFolder.empty())
    fault.resolution += "; no case is saved, since only CUDA launches can be";
  alarm_.raise(fault);
}

}  // namespace twofold::opencl
