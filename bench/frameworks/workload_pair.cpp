#include "bench/frameworks/workload_pair.h"

#include <algorithm>

#include <twofold/error.h>

#include "report/run_outcome.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Size {
  /// Twofold tries a kernel out at its 1st, 2nd and 17th launch.
  size_t warmUpSteps;
  size_t rounds;
  /// The host's speed wanders, so steps that it may bound get more rounds.
  size_t roundsOnHost;
  /// A round's first step finds the GPU as the other process left it, so it must be outnumbered.
  double fewestStepsInRound;
  double mostStepsInRound;
};
constexpr Size kFull{20, 5, 20, 3, 40};
constexpr Size kQuick{2, 2, 2, 1, 1};
constexpr double kRoundMilliseconds = 30;

void throwOnAlarm(const std::string& name, const RunRecord& record) {
  if (!record.faults.empty())
    throw Error(formatted("{} raised an alarm: {}", name, record.faults.front().description));
  if (!record.stops.empty())
    throw Error(formatted("{} was stopped: {}", name, record.stops.front()));
}

}  // namespace

WorkloadPair::WorkloadPair(const Workload& workload, const std::vector<std::string>& command)
    : name_(workload.name),
      fillsGpu_(workload.fillsGpu),
      interception_(Options()),
      unprotected_(name_ + " without Twofold", command),
      protected_(name_ + " under Twofold", command, interception_.environment()) {}

void WorkloadPair::awaitImports() {
  unprotected_.awaitImports();
  protected_.awaitImports();
}

WorkloadComparison WorkloadPair::compare(WorkloadProcess& observer, bool quick) {
  WorkloadComparison comparison;
  try {
    comparison = measure(observer, quick);
  } catch (const Error&) {
    // An alarm says more than the end of the process that it led to.
    throwOnAlarm(name_, interception_.record());
    throw;
  }
  const RunOutcome outcome{.programStatus = 0, .record = interception_.record()};
  throwOnAlarm(name_, outcome.record);
  if (verdictOf(outcome) == RunVerdict::NothingChecked)
    throw Error(formatted("no launch of {} was protected", name_));
  comparison.verdict = verdictNameOf(outcome);
  if (const auto time = deviceTimeOf(outcome.record)) {
    comparison.protectedShare =
        time->protectedSeconds / (time->protectedSeconds + time->unprotectedSeconds);
  }
  return comparison;
}

WorkloadComparison WorkloadPair::measure(WorkloadProcess& observer, bool quick) {
  const Size& size = quick ? kQuick : kFull;
  WorkloadComparison comparison;
  const auto warmUp = [&](WorkloadProcess& process, ProcessFigures& figures) {
    const int64_t before = observer.usedDeviceBytes();
    process.build();
    const double fastest = std::ranges::min(process.runSteps(size.warmUpSteps));
    figures.deviceBytes = observer.usedDeviceBytes() - before;
    return fastest;
  };
  const double stepMilliseconds = warmUp(unprotected_, comparison.without);
  warmUp(protected_, comparison.with);

  // Both take the same number of steps, so that their last results can be compared.
  const auto steps = static_cast<size_t>(std::clamp(kRoundMilliseconds / stepMilliseconds,
                                                    fillsGpu_ ? size.fewestStepsInRound : 1,
                                                    size.mostStepsInRound));
  std::vector<double> without;
  std::vector<double> with;
  for (size_t round = 0; round < (fillsGpu_ ? size.rounds : size.roundsOnHost); ++round) {
    std::ranges::copy(unprotected_.runSteps(steps), std::back_inserter(without));
    std::ranges::copy(protected_.runSteps(steps), std::back_inserter(with));
  }
  comparison.without.steps = summariseSamples(name_, "unprotected", without, nullptr);
  comparison.with.steps = summariseSamples(name_, "protected", with, &comparison.without.steps);

  comparison.without.ending = unprotected_.end();
  comparison.with.ending = protected_.end();
  unprotected_.awaitExit();
  protected_.awaitExit();
  return comparison;
}

}  // namespace twofold::bench
