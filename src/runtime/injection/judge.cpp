#include "runtime/injection/judge.h"

#include <algorithm>

#include "support/text.h"

namespace twofold {
namespace {

// Wrong data that reached the program counts first, whatever came of it: a program that checks its
// own results says nothing of the protection.
Outcome outcomeOf(const Findings& findings, Data data, Ending ending) {
  if (data == Data::Wrong && ending != Ending::Killed) return Outcome::SilentCorruption;
  if (findings.stop == Stop::LoopBudget || ending == Ending::TimedOut) return Outcome::Hang;
  if (findings.stop == Stop::WildAddress || ending == Ending::Killed) return Outcome::Crash;
  if (!std::ranges::all_of(findings.faults, &FaultRecord::recovered)) return Outcome::Detected;
  if (ending == Ending::OtherStatus) return Outcome::Crash;
  if (data == Data::Incomplete) return Outcome::SilentCorruption;
  return findings.faults.empty() ? Outcome::Masked : Outcome::Recovered;
}

}  // namespace

void requireCleanReference(const Findings& findings) {
  if (!findings.obstacle.empty()) throw UsageError(findings.obstacle);
  if (!findings.breach.empty()) throw Error(findings.breach);
  if (findings.stop != Stop::None) {
    throw UsageError(
        "the reference run fails: without any fault a kernel traps, or touches memory outside its "
        "arguments and variables");
  }
  if (!findings.faults.empty()) {
    throw UsageError("the reference run raises an alarm without any fault: " +
                     findings.faults.front().description);
  }
}

PlannedFault faultOf(uint64_t trial, const Findings& survey) {
  constexpr uint64_t kTimesLongest = 8;
  constexpr uint64_t kSpareTurns = 4096;
  const auto found = survey.planned.find(trial);
  if (found == survey.planned.end())
    throw UsageError("the reference run launches no kernel that this model's faults can hit");
  PlannedFault fault = found->second;
  fault.block.budget = static_cast<uint32_t>(
      std::min<uint64_t>(kTimesLongest * survey.mostTurns + kSpareTurns, kAnywhere - 1));
  return fault;
}

Data compareDigests(std::vector<std::string> reference, std::vector<std::string> seen) {
  std::ranges::sort(reference);
  std::ranges::sort(seen);
  if (!std::ranges::includes(reference, seen)) return Data::Wrong;
  return seen.size() == reference.size() ? Data::Right : Data::Incomplete;
}

Trial judgeTrial(uint64_t number, const PlannedFault& fault, const Findings& findings, Data data,
                 Ending ending) {
  Trial trial{number,       outcomeOf(findings, data, ending),
              fault.kernel, fault.buffer,
              fault.site,   fault.description};
  if (!findings.site.empty()) trial.site = formatted("{} in {}", findings.site, fault.site);
  trial.sourceLine = findings.sourceLine;
  if (findings.unit) trial.description += formatted(", on unit {}", *findings.unit);
  if (!findings.faults.empty()) {
    trial.secondsToVerdict = findings.faults.front().secondsToVerdict;
    trial.secondsToRecovery = findings.faults.front().secondsToRecovery;
    if (const std::string& resolution = findings.faults.back().resolution; !resolution.empty())
      trial.description += "; " + resolution;
  }
  // A process that dies may not get to say that its fault fired.
  if (findings.fired || ending == Ending::Killed || ending == Ending::TimedOut) return trial;
  if (trial.outcome != Outcome::Masked)
    trial.description += "; it never fired, yet the run differed from the reference";
  trial.outcome = Outcome::NotActivated;
  return trial;
}

}  // namespace twofold
