#include <cstdio>

#include <twofold/error.h>

#include "cli/child_process.h"
#include "cli/commands.h"
#include "intercept/environment.h"
#include "report/json.h"
#include "report/summary.h"
#include "runtime/event_log.h"
#include "runtime/journal.h"
#include "runtime/quarantine.h"
#include "runtime/settings.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::cli {

int runCommand(const RunArguments& arguments) {
  Options options = arguments.options;
  // The program may change its directory. Opening them shows a bad file before it runs.
  for (std::string* file : {&options.quarantineFile, &options.logFile}) {
    if (!file->empty()) *file = std::filesystem::absolute(*file);
  }
  const Quarantine quarantine(options.quarantineFile);
  const EventLog log(options.logFile);
  const TemporaryDirectory directory;
  const Interception interception = prepareInterception(options, directory.path());
  RunOutcome outcome{.command = arguments.command,
                     .scheme = nameOf(arguments.options.scheme),
                     .faultRequested = !options.fault.empty(),
                     .placement = nameOf(options.placement),
                     .policy = nameOf(options.onMismatch)};
  // Shows a bad path before the program runs, and leaves no older record to pass for this run's.
  if (!arguments.report.empty() && !isStream(arguments.report))
    writeOutput(arguments.report, toJson(outcome));

  const ChildResult child = runInForeground(arguments.command, interception.environment);
  outcome.programStatus = child.status;
  outcome.record = Journal::readDirectory(interception.journals);
  if (child.started) std::fputs(summarise(outcome).c_str(), stderr);
  const RunVerdict verdict = verdictOf(outcome);
  try {
    if (!arguments.report.empty()) writeOutput(arguments.report, toJson(outcome));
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
