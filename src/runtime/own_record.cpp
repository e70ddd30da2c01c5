#include "runtime/own_record.h"

#include <chrono>

#include "report/json.h"
#include "runtime/config/settings.h"
#include "runtime/injection/injector.h"
#include "support/files.h"
#include "support/text.h"
#include "support/utc_time.h"

namespace twofold {
namespace {

const std::chrono::system_clock::time_point kLoaded = std::chrono::system_clock::now();

}  // namespace

std::string ownRecordAsJson(RunRecord record, const Options& options,
                            const std::optional<WatchSettings>& watch) {
  const std::chrono::duration<double> elapsed = std::chrono::system_clock::now() - kLoaded;
  RunOutcome outcome{
      .command = split(tryReadFile("/proc/self/cmdline").value_or(""), std::string_view("\0", 1)),
      .scheme = nameOf(options.scheme),
      .faultRequested = !options.fault.empty(),
      .programStatus = 0,
      .record = std::move(record),
      .placement = nameOf(options.placement),
      .policy = nameOf(options.onMismatch),
      .origin = currentOrigin(options.bundle),
      .elapsedSeconds = std::max(elapsed.count(), 0.0),
      .isOwnRecord = true};
  outcome.origin.started = inUtc(kLoaded);
  // A trial's record must not pass for the evidence of a defect.
  if (environmentValue(kInjectionVariable)) {
    outcome.record.notes.emplace_back("the program wrote this record under 'twofold inject'");
    if (!outcome.record.faults.empty()) outcome.record.plantedFaults = 1;
  }
  if (watch) outcome.watch = {watch->budget, watch->scratchBytes};
  if (outcome.record.processes.empty()) outcome.record.processes.push_back(currentProcess());
  return toJson(outcome);
}

}  // namespace twofold
