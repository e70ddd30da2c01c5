#include "campaign/conductor.h"

#include <algorithm>

#include <unistd.h>

#include "record/reason.h"
#include "report/run_outcome.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/injection/flip_injector.h"
#include "support/campaign_names.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::campaign {
namespace fs = std::filesystem;
namespace {

std::chrono::milliseconds millisecondsIn(double seconds) {
  return std::chrono::milliseconds(static_cast<int64_t>(1e3 * std::min(seconds, 1e6)));
}

void requireAlike(const Judging& judging, const ProgramRun& reference, const ProgramRun& run) {
  if (!judging.check.empty()) {
    const SubprocessResult check = runCheck(judging, run);
    if (check.status == 0) return;
    throw UsageError(formatted("the reference run fails the command of --check, with status {}{}",
                               check.status.value_or(0), lastWordsOf(check)));
  }
  if (judgeData(judging, reference, run) == Data::Right) return;
  throw UsageError(
      judging.tolerance
          ? "the reference run varies: two runs without a fault differ by more than --tolerance"
          : "the reference run varies: two runs without a fault read back different data; give "
            "--tolerance or --check");
}

const KernelRecord* nondeterministicKernelOf(const ProgramRun& run) {
  const std::vector<KernelRecord>& kernels = run.record.kernels;
  const auto found =
      std::ranges::find(kernels, nameOf(ReasonCode::Nondeterministic), &KernelRecord::reasonCode);
  return found != kernels.end() ? &*found : nullptr;
}

// Two runs may agree by chance, and a third that did not would pass for a silent corruption.
void requireDeterministic(const ProgramRun& reference) {
  if (const KernelRecord* kernel = nondeterministicKernelOf(reference)) {
    throw UsageError(formatted(
        "the reference run varies, so equality cannot judge a trial; give --tolerance or --check, "
        "or see to kernel {}: {}",
        kernel->name, kernel->unprotectedReason.value_or("")));
  }
}

// Digests of its scripts and data. Files that the program or the command writes are left out.
std::set<std::string> contentsOfCheck(const std::string& check, fs::file_time_type before) {
  std::set<std::string> digests;
  for (const std::string& file : filesNamedIn({check})) {
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored) && fs::last_write_time(file, ignored) < before &&
        fs::file_size(file, ignored) <= kMaxFileBytes && access(file.c_str(), R_OK) == 0) {
      digests.insert(digest({readFile(file)}));
    }
  }
  return digests;
}

}  // namespace

Conductor::Conductor(const Arguments& arguments, const std::vector<uint64_t>& trials)
    : arguments_(&arguments),
      origin_(currentOrigin(arguments.program.options.bundle)),
      order_{.model = arguments.model,
             .seed = arguments.seed,
             .allowsUncontained = arguments.allowUncontained},
      reference_(runReference(order_)) {
  InjectionOrder order = order_;
  order.surveyedTrials = trials;
  survey_ = runReference(order);
  if (survey_.findings.launches.empty()) {
    const std::vector<KernelRecord> others = notInjected();
    if (others.empty()) throw UsageError("the reference run launches no kernel");
    throw UsageError(
        formatted("the reference run launches no kernel that faults can reach; of {}: {}",
                  others[0].name, *others[0].unprotectedReason));
  }
  const Judging& judging = arguments.program.judging;
  if (judging.check.empty() && reference_.findings.digests.empty())
    throw UsageError("the reference run reads nothing back from the device; give --check");
  if (const auto& unseen = reference_.findings.unseenResults;
      judging.check.empty() && !unseen.empty())
    throw UsageError(unseen.begin()->second + "; give --check");
  if (judging.isExact()) {
    requireDeterministic(reference_);
    requireDeterministic(survey_);
  }
  requireAlike(judging, reference_, survey_);
  if (arguments.criteria.verdictSeconds && !arguments.replay)
    faultFreeVerdictSeconds_ =
        longestTimeToVerdict(runWithoutInjector(arguments.program, patience()));
}

ProgramRun Conductor::runReference(const InjectionOrder& order) const {
  constexpr double kADay = 86400;
  ProgramRun run = runProgram(arguments_->program, order,
                              millisecondsIn(arguments_->timeoutSeconds.value_or(kADay)),
                              Following::Descendants);
  requireCleanReference(run.findings);
  if (run.process.timedOut)
    throw UsageError("the reference run fails: it takes longer than --timeout");
  if (endingOf(run) != Ending::AsReference) {
    throw UsageError(formatted("the reference run fails, with status {}{}",
                               run.process.status.value_or(0), lastWordsOf(run.process)));
  }
  return run;
}

// The journal lists every launch of the scheme none as unprotected.
std::vector<KernelRecord> Conductor::notInjected() const {
  std::map<std::string, int64_t> uncounted;
  for (const KernelRecord& kernel : survey_.record.kernels)
    uncounted[kernel.name] += static_cast<int64_t>(kernel.launches);
  for (const auto& [name, launches] : survey_.findings.launches)
    uncounted[name] -= static_cast<int64_t>(launches);
  std::vector<KernelRecord> kernels;
  for (KernelRecord kernel : survey_.record.kernels) {
    if (kernel.route == "unchanged" && !hasFlips(order_.model)) {
      kernel.unprotectedReason = formatted(
          "it runs unchanged, which the model {} cannot reach; transient and permanent can",
          nameOf(order_.model));
    }
    if (!kernel.unprotectedReason && !survey_.findings.launches.contains(kernel.name)) {
      kernel.unprotectedReason = formatted(
          "it is protected in a way that the model {} cannot reach", nameOf(order_.model));
    }
    if (kernel.unprotectedReason && uncounted[kernel.name] >= static_cast<int64_t>(kernel.launches))
      kernels.push_back(std::move(kernel));
  }
  accept(arguments_->acceptances, kernels);
  // No rule accepts these.
  for (const std::string& gap : survey_.record.gaps) {
    KernelRecord& unseen = kernels.emplace_back();
    unseen.name = "(work that was not seen)";
    unseen.unprotectedReason = gap;
    unseen.reasonCode = nameOf(ReasonCode::UnseenWork);
  }
  return kernels;
}

// Kernels that run unchanged are listed under one scheme, whichever was asked for.
std::vector<KernelRecord> Conductor::underOtherSchemes() const {
  const Options& options = arguments_->program.options;
  if (protectsNothing(options)) return {};
  std::vector<KernelRecord> kernels;
  for (const KernelRecord& kernel : survey_.record.kernels) {
    const bool isOff = kernel.reasonCode == nameOf(ReasonCode::SchemeNone) ||
                       kernel.reasonCode == nameOf(ReasonCode::LeftOutByRule);
    const bool isOther = !kernel.unprotectedReason && kernel.route != "unchanged" &&
                         schemeNameIn(kernel.scheme) != nameOf(options.scheme);
    if (!(isOff || isOther) || !survey_.findings.launches.contains(kernel.name)) continue;
    kernels.push_back(kernel);
    if (isOff) kernels.back().scheme = nameOf(Scheme::None);
  }
  accept(arguments_->acceptances, kernels);
  return kernels;
}

CampaignRecord Conductor::emptyRecord() const {
  const Program& program = arguments_->program;
  CampaignRecord record{.devices = survey_.findings.devices,
                        .notInjected = notInjected(),
                        .underOtherSchemes = underOtherSchemes(),
                        .criteria = arguments_->criteria,
                        .faultFreeVerdictSeconds = faultFreeVerdictSeconds_};
  record.sittings.push_back({origin_, survey_.record.devices, survey_.record.processes});
  std::vector<std::string> work;
  if (program.judging.isExact()) work = reference_.findings.digests;
  std::ranges::sort(work);
  for (const auto& [kernel, launches] : survey_.findings.launches) {
    work.push_back(formatted("{} {}", kernel, launches));
    record.launches += launches;
    record.kernels.push_back(kernel);
  }
  if (origin_.bundle) work.push_back(origin_.bundle->hash);
  record.identity = {program.command,
                     describeScheme(program.options),
                     nameOf(program.options.placement),
                     program.options.checkpoint,
                     order_.model,
                     order_.seed,
                     arguments_->trials,
                     program.judging.inWords(),
                     digest({join(work, "\n")})};
  std::set<std::string> code = contentsOfCheck(program.judging.check, start_);
  // Some programs write something new into their sources on every run.
  if (survey_.findings.code == reference_.findings.code)
    code.insert(survey_.findings.code.begin(), survey_.findings.code.end());
  if (!code.empty()) record.identity.code = digest({join({code.begin(), code.end()}, "\n")});
  return record;
}

// Runs that share a file or a port would spoil each other's outcomes, and only the user knows
// whether they do.
unsigned Conductor::jobs() const { return arguments_->jobs.value_or(1); }

// With time for the kernels that only a fault makes the driver compile.
std::chrono::milliseconds Conductor::patience() const {
  return millisecondsIn(arguments_->timeoutSeconds.value_or(30 + 3 * reference_.seconds +
                                                            10 * survey_.seconds * jobs()));
}

// A run that was merely slow would count as a hang, and so hide what its fault did.
ProgramRun Conductor::runWithFault(uint64_t number, const InjectionOrder& order) const {
  std::shared_lock besideOthers(turn_);
  ProgramRun run = runProgram(arguments_->program, order, patience());
  besideOthers.unlock();
  if (!run.process.timedOut) return run;
  const std::scoped_lock alone(turn_);
  if (jobs() > 1) run = runProgram(arguments_->program, order, patience());
  if (run.process.timedOut &&
      runProgram(arguments_->program, order_, patience()).process.timedOut) {
    throw Error(
        formatted("trial {} timed out, and so did a run without a fault; raise --timeout", number));
  }
  return run;
}

Trial Conductor::runTrial(uint64_t number) const {
  InjectionOrder order = order_;
  order.fault = faultOf(number, survey_.findings);
  const ProgramRun run = runWithFault(number, order);
  if (wasKilledFromOutside(run.process))
    throw Error(formatted("trial {} was killed from outside", number));
  if (!run.findings.breach.empty())
    throw Error(formatted("in trial {} {}", number, run.findings.breach));
  if (run.process.status == kExitOwnError && run.findings.stop == Stop::None &&
      run.findings.obstacle.empty() && run.findings.faults.empty()) {
    throw Error(formatted("trial {} could not be run{}", number, lastWordsOf(run.process)));
  }
  if (arguments_->replay) {
    writeAll(STDOUT_FILENO, run.process.output, "the standard output");
    writeAll(STDERR_FILENO, run.process.errors, "the standard error");
    for (const FaultRecord& fault : run.findings.faults) printMessage(fault.description);
  }
  Trial trial = judgeTrial(number, *order.fault, run.findings,
                           judgeData(arguments_->program.judging, reference_, run), endingOf(run));
  // It stays a silent corruption: the fault may have been excused that way.
  if (const KernelRecord* kernel = nondeterministicKernelOf(run);
      kernel && trial.outcome == Outcome::SilentCorruption) {
    trial.description += formatted("; kernel {} was taken for nondeterministic", kernel->name);
  }
  return trial;
}

}  // namespace twofold::campaign
