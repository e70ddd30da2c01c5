#include <cstdio>

#include <fcntl.h>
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
namespace {

// Writing to one of these twice would give two records. /dev/stdout may lead to a regular file.
bool isStream(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/");
}

void writeRecord(const std::string& path, const RunOutcome& outcome) {
  if (!isStream(path)) return replaceFile(path, toJson(outcome));
  // After whatever the program wrote there.
  const FileDescriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!stream) throwSystemError("cannot write " + path);
  writeAll(stream.get(), toJson(outcome), path);
}

}  // namespace

int runCommand(const RunArguments& arguments) {
  const TemporaryDirectory directory;
  const Interception interception = prepareInterception(arguments.options, directory.path());
  RunOutcome outcome{.command = arguments.command,
                     .scheme = nameOf(arguments.options.scheme),
                     .faultRequested = !arguments.options.fault.empty()};
  // Shows a bad path before the program runs, and leaves no older record to pass for this run's.
  if (!arguments.report.empty() && !isStream(arguments.report))
    writeRecord(arguments.report, outcome);

  const ChildResult child = runInForeground(arguments.command, interception.environment);
  outcome.programStatus = child.status;
  outcome.record = Journal::readDirectory(interception.journals);
  if (child.started) std::fputs(summarise(outcome).c_str(), stderr);
  const RunVerdict verdict = verdictOf(outcome);
  try {
    if (!arguments.report.empty()) writeRecord(arguments.report, outcome);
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
