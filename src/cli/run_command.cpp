#include <cstdio>

#include <twofold/error.h>

#include "cli/child_process.h"
#include "cli/commands.h"
#include "intercept/environment.h"
#include "report/json.h"
#include "report/summary.h"
#include "runtime/journal.h"
#include "runtime/settings.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::cli {

int runCommand(const RunArguments& arguments) {
  const TemporaryDirectory directory;
  const Interception interception = prepareInterception(arguments.options, directory.path());
  RunOutcome outcome{.command = arguments.command,
                     .scheme = nameOf(arguments.options.scheme),
                     .faultRequested = !arguments.options.fault.empty()};
  // Shows a bad path before the program runs, and leaves no older record to pass for this run's.
  const bool isStream =
      std::filesystem::is_other(arguments.report) || arguments.report.starts_with("/dev/");
  if (!arguments.report.empty() && !isStream) replaceFile(arguments.report, toJson(outcome));

  const ChildResult child = runInForeground(arguments.command, interception.environment);
  outcome.programStatus = child.status;
  outcome.record = Journal::readDirectory(interception.journals);
  if (child.started) std::fputs(summarise(outcome).c_str(), stderr);
  const RunVerdict verdict = verdictOf(outcome);
  try {
    if (!arguments.report.empty()) replaceFile(arguments.report, toJson(outcome));
  } catch (const UsageError& error) {
    if (verdict != RunVerdict::Fault) throw;
    printMessage(error.what());
  }

  if (verdict == RunVerdict::Fault) return kExitMismatch;
  if (child.started && arguments.requireAll && verdict != RunVerdict::Checked)
    return kExitUnprotected;
  return child.status;
}

}  // namespace twofold::cli
