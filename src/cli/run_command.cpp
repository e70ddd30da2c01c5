#include <algorithm>
#include <cstdio>

#include <sys/stat.h>
#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "launcher/follow.h"
#include "launcher/unmatched_settings.h"
#include "monitor/monitor.h"
#include "record/event_log.h"
#include "record/journal.h"
#include "report/json.h"
#include "report/summary.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/run.h"
#include "runtime/units/quarantine.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

// Quiet hides only good news.
void printSummary(const RunOutcome& outcome, RunVerdict verdict) {
  const bool isWhole = verdict == RunVerdict::Checked ||
                       (verdict == RunVerdict::Sampled && outcome.record.gaps.empty());
  const bool clean = isWhole && outcome.record.faults.empty();
  if (clean && !outcome.faultRequested && outcome.record.notes.empty() &&
      verbosity() == Verbosity::Quiet)
    return;
  const std::string text = summarise(outcome);
  const size_t verdictStart = text.size() - summariseVerdict(outcome).size();
  const bool failed = verdict == RunVerdict::Fault || verdict == RunVerdict::Stopped;
  const Colour colour = clean ? Colour::Green : failed ? Colour::Red : Colour::Yellow;
  const std::string verdictLines = text.substr(verdictStart, text.size() - 1 - verdictStart);
  std::fputs((text.substr(0, verdictStart) + inColour(verdictLines, colour) + "\n").c_str(),
             stderr);
}

void checkFiles(const RunArguments& arguments) {
  const Options& options = arguments.options;
  std::vector<std::string> inputs = filesNamedIn(arguments.command);
  if (!options.bundle.empty())
    inputs.insert(inputs.end(),
                  {options.bundle, options.bundle + "/format", options.bundle + "/SHA256SUMS"});
  checkOutputs({{"--quarantine", options.quarantineFile, kCheckedByItsWriter},
                {"--log", options.logFile, FileKind::EventLog},
                {"--metrics-file", arguments.metricsFile, FileKind::Metrics},
                {"--report", arguments.report, FileKind::RunRecord}},
               inputs);
}

// Cases hold the program's data, so a new folder is for its user alone.
std::string prepareCaseFolder(const std::string& name) {
  const std::filesystem::path folder = std::filesystem::absolute(name);
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    throwSystemError("--save-cases: cannot create " + name);
  if (access((folder / ".").c_str(), W_OK | X_OK) != 0)
    throwSystemError("--save-cases: cannot write into " + name);
  return folder;
}

void addNotesOnOptions(const Options& options, RunRecord& record) {
  std::ranges::move(notesOnUnmatchedSettings(options, record), std::back_inserter(record.notes));
  if (options.placement == Placement::Same && record.protectedLaunches > 0) {
    record.notes.emplace_back(
        "under --placement same the replicas shared a unit, so a lasting fault hits both alike");
  }
}

// The program may have written a file of its own there meanwhile. Neither of the two may be lost.
void writeFinalRecord(const std::string& path, const std::string& record) {
  try {
    requireReplaceable("--report", path, FileKind::RunRecord);
  } catch (const UsageError&) {
    const std::string beside = path + ".record.json";
    requireReplaceable("--report", beside, FileKind::RunRecord);
    writeOutput(beside, record);
    throw UsageError(formatted("the program wrote to {}, so the record is in {}", path, beside));
  }
  writeOutput(path, record);
}

// Empty if --require-all is met.
std::string whyNotAll(const RunRecord& record) {
  const uint64_t missed = record.unprotectedLaunches - acceptedLaunchesOf(record);
  if (missed > 0)
    return counted(missed, "launch was", "launches were") + " neither protected nor accepted";
  if (!record.gaps.empty()) return "part of the run was not seen";
  return record.protectedLaunches == 0 ? "no launch was protected" : "";
}

int statusOf(const RunArguments& arguments, const RunOutcome& outcome, const ChildResult& child) {
  const RunVerdict verdict = verdictOf(outcome);
  if (verdict == RunVerdict::Fault) return kExitMismatch;
  if (verdict == RunVerdict::Stopped) return kExitOwnError;
  if (!child.started || verdict == RunVerdict::Checked) return child.status;
  const bool wouldPassUnchecked = verdict == RunVerdict::NothingChecked && child.status == 0 &&
                                  !arguments.allowUnchecked &&
                                  (arguments.watch || !protectsNothing(arguments.options));
  if (const std::string cause = whyNotAll(outcome.record); arguments.requireAll && !cause.empty()) {
    printMessage(formatted("--require-all gives status {}: {}", kExitUnprotected, cause));
    return kExitUnprotected;
  }
  return wouldPassUnchecked ? kExitUnprotected : child.status;
}

}  // namespace

int runCommand(const RunArguments& arguments) {
  checkFiles(arguments);
  Options options = arguments.options;
  // The program may change its directory. Opening them shows a bad file before it runs.
  for (std::string* file : {&options.quarantineFile, &options.logFile, &options.bundle}) {
    if (!file->empty()) *file = std::filesystem::absolute(*file);
  }
  const Quarantine quarantine(options.quarantineFile);
  const EventLog log(options.logFile);
  if (!options.bundle.empty()) Run(options, std::make_unique<Journal>()).kernels.bundle()->verify();
  std::optional<WatchSettings> watch = arguments.watch;
  if (watch && !watch->caseFolder.empty()) watch->caseFolder = prepareCaseFolder(watch->caseFolder);
  const Interception interception(options, watch);
  for (const auto& [name, value] : interception.environment()) {
    // Whoever knows the run's address can write to its record.
    if (value && !value->empty() && name != kRunVariable)
      printDetail(formatted("{}={}", name, *value));
  }
  RunOutcome outcome{.command = arguments.command,
                     .scheme = nameOf(arguments.options.scheme),
                     .faultRequested = !options.fault.empty(),
                     .placement = nameOf(options.placement),
                     .policy = nameOf(options.onMismatch),
                     .origin = currentOrigin(options.bundle)};
  if (watch) outcome.watch = {watch->budget, watch->scratchBytes};
  Monitor monitor(interception.collector(), outcome,
                  {arguments.report, arguments.metricsFile, arguments.metricsAddress});

  FollowedRun run =
      runAndFollow(arguments.command, interception, watch && options.onMismatch == Policy::Stop);
  const ChildResult child = run.child;
  outcome.programStatus = child.status;
  outcome.elapsedSeconds = monitor.elapsedSeconds();
  outcome.record = std::move(run.record);
  // The program may have filled the bundle.
  outcome.origin.bundle = describeBundle(options.bundle);
  addNotesOnOptions(options, outcome.record);
  std::ranges::move(accept(arguments.acceptances, outcome.record.kernels),
                    std::back_inserter(outcome.record.notes));
  monitor.finish(outcome);
  const RunVerdict verdict = verdictOf(outcome);
  if (child.started) printSummary(outcome, verdict);
  try {
    if (!arguments.report.empty()) writeFinalRecord(arguments.report, toJson(outcome));
  } catch (const UsageError& error) {
    if (verdict != RunVerdict::Fault) throw;
    printMessage(error.what());
  }

  return statusOf(arguments, outcome, child);
}

}  // namespace twofold::cli
