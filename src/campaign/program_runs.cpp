#include "campaign/program_runs.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "device/clock.h"
#include "launcher/follow.h"
#include "support/run_variables.h"
#include "support/text.h"

namespace twofold::campaign {
namespace {

// Small integers look like subnormal numbers, and so must be equal.
template <class Number>
bool isClose(std::string_view expected, std::string_view seen, double tolerance) {
  for (; expected.size() >= sizeof(Number);
       expected.remove_prefix(sizeof(Number)), seen.remove_prefix(sizeof(Number))) {
    if (expected.substr(0, sizeof(Number)) == seen.substr(0, sizeof(Number))) continue;
    Number one = 0;
    Number other = 0;
    expected.copy(reinterpret_cast<char*>(&one), sizeof one);
    seen.copy(reinterpret_cast<char*>(&other), sizeof other);
    if (one == other || (std::isnan(one) && std::isnan(other))) continue;
    if (!std::isnormal(one) || !(std::abs(one - other) <= tolerance * std::abs(one))) return false;
  }
  return expected == seen;
}

Data compareNumbers(const Judging& judging, const std::vector<std::string>& expected,
                    const std::vector<std::string>& seen) {
  const auto close = judging.doubles ? isClose<double> : isClose<float>;
  for (size_t index = 0; index < seen.size(); ++index) {
    if (index == expected.size() || seen[index].size() != expected[index].size() ||
        !close(expected[index], seen[index], *judging.tolerance)) {
      return Data::Wrong;
    }
  }
  return seen.size() == expected.size() ? Data::Right : Data::Incomplete;
}

bool ranToItsEnd(const ProgramRun& run) {
  const Ending ending = endingOf(run);
  return (ending == Ending::AsReference || ending == Ending::OtherStatus) &&
         run.findings.stop == Stop::None && run.findings.obstacle.empty() &&
         std::ranges::all_of(run.findings.faults, &FaultRecord::recovered);
}

}  // namespace

std::string Judging::inWords() const {
  if (!check.empty()) return "the command: " + check;
  if (!tolerance) return "exact";
  return formatted("{} within {}", doubles ? "f64" : "f32", *tolerance);
}

ProgramRun runProgram(const Program& program, InjectionOrder order,
                      std::chrono::milliseconds timeout, Following following) {
  const TemporaryDirectory directory;
  const Interception interception(program.options);
  EnvironmentChanges environment = interception.environment();
  environment[kInjectionVariable] = directory.path();
  // A campaign needs room for mirrors under the scheme none too.
  if (!environmentValue(kJaxSwitch.first)) environment.insert(kJaxSwitch);
  order.keepsData = program.judging.tolerance.has_value();
  writeOrder(directory.path(), order);
  const HostClock::time_point start = HostClock::now();
  const Subprocess process{
      .command = program.command, .environment = environment, .timeout = timeout, .ownGroup = true};
  const FollowedSubprocess followed = following == Following::Descendants
                                          ? runAndFollow(process, interception)
                                          : FollowedSubprocess{run(process)};
  ProgramRun result{followed.result};
  result.seconds = secondsSince(start);
  result.findings = readFindings(directory.path(), order.seed);
  result.record = interception.record();
  result.record.gaps.insert(result.record.gaps.end(), followed.gaps.begin(), followed.gaps.end());
  return result;
}

RunRecord runWithoutInjector(const Program& program, std::chrono::milliseconds timeout) {
  const Interception interception(program.options);
  const SubprocessResult result = run({.command = program.command,
                                       .environment = interception.environment(),
                                       .timeout = timeout,
                                       .ownGroup = true});
  if (result.status != 0)
    throw UsageError("the run without injection for --verdict-within fails" + lastWordsOf(result));
  return interception.record();
}

SubprocessResult runCheck(const Judging& judging, const ProgramRun& run) {
  SubprocessResult check = twofold::run(
      {.command = {"/bin/sh", "-c", judging.check}, .input = run.process.output, .ownGroup = true});
  if (check.timedOut || wasKilledFromOutside(check))
    throw Error("the command of --check was killed before it decided");
  return check;
}

Data judgeData(const Judging& judging, const ProgramRun& reference, const ProgramRun& run) {
  if (judging.isExact()) return compareDigests(reference.findings.digests, run.findings.digests);
  if (judging.tolerance) return compareNumbers(judging, reference.findings.data, run.findings.data);
  if (!ranToItsEnd(run)) return Data::Incomplete;
  return runCheck(judging, run).status == 0 ? Data::Right : Data::Wrong;
}

bool wasKilledFromOutside(const SubprocessResult& process) {
  const int signal = process.signal;
  return !process.timedOut &&
         (signal == SIGHUP || signal == SIGINT || signal == SIGTERM || signal == SIGKILL);
}

Ending endingOf(const ProgramRun& run) {
  if (run.process.timedOut) return Ending::TimedOut;
  // That is how a program ends that links the library, and does not catch FaultDetected.
  if (run.process.signal == SIGABRT &&
      !std::ranges::all_of(run.findings.faults, &FaultRecord::recovered)) {
    return Ending::OtherStatus;
  }
  if (run.process.signal != 0) return Ending::Killed;
  return run.process.status.value_or(0) == 0 ? Ending::AsReference : Ending::OtherStatus;
}

std::string lastWordsOf(const SubprocessResult& process) {
  constexpr size_t kLongest = 300;
  const std::vector<std::string> lines = split(process.errors, "\r\n");
  return lines.empty() ? "" : ": " + lines.back().substr(0, kLongest);
}

}  // namespace twofold::campaign
