#include "report/summary.h"

#include <algorithm>

#include "report/phrases.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string kernelTables(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  std::vector<TableRow> checked{
      {"protected kernel", "launches", "replica 0 units", "replica 1 units"}};
  std::vector<TableRow> unchecked{{"unprotected kernel", "launches", "reason"}};
  for (const KernelRecord& kernel : record.kernels) {
    const std::string launches = std::to_string(kernel.launches);
    if (kernel.unprotectedReason) {
      unchecked.push_back({shortened(kernel.name), launches, *kernel.unprotectedReason});
    } else {
      const std::string scheme = kernel.scheme == outcome.scheme ? "" : " (" + kernel.scheme + ")";
      checked.push_back({shortened(kernel.name) + scheme, launches, describeUnits(kernel.units[0]),
                         describeUnits(kernel.units[1])});
    }
  }
  return (checked.size() > 1 ? formatTable(checked, "lrll") : "") +
         (unchecked.size() > 1 ? formatTable(unchecked, "lrl") : "");
}

std::string faultLines(const RunRecord& record) {
  constexpr size_t kMostShown = 10;
  std::vector<const FaultRecord*> shown = faultsByGravity(record);
  shown.resize(std::min(shown.size(), kMostShown));
  std::ranges::sort(shown);
  std::string text;
  for (const FaultRecord* fault : shown) {
    text += messageLine(fault->description);
    if (!fault->resolution.empty()) text += messageLine("  " + fault->resolution);
  }
  if (const size_t rest = record.faults.size() - shown.size(); rest > 0)
    text += messageLine(
        formatted("and {}, which the record lists", counted(rest, "more fault", "more faults")));
  const auto undiagnosed = [](const FaultRecord& fault) {
    return fault.kind == "mismatch" && fault.diagnosis.empty();
  };
  if (record.plantedFaults == 0 && std::ranges::any_of(record.faults, undiagnosed))
    text += messageLine(
        "the cause is a hardware fault, or a data race or out-of-bounds read in the kernel");
  return text;
}

std::string verdictLine(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  const uint64_t total = record.protectedLaunches + record.unprotectedLaunches;
  const std::string share = formatted(
      "{} of {} protected{}", record.protectedLaunches, counted(total, "launch", "launches"),
      outcome.scheme.empty() ? "" : " (scheme " + outcome.scheme + ")");
  const uint64_t recovered = faultCountsOf(outcome).recovered;
  const std::string quarantine = describeQuarantine(record);
  std::string recovery =
      recovered > 0 ? "; " + counted(recovered, "fault was", "faults were") + " recovered" : "";
  if (!quarantine.empty()) recovery += "; quarantined: " + quarantine;
  switch (verdictOf(outcome)) {
    case RunVerdict::Running: return "INCOMPLETE: twofold did not see the end of the run";
    case RunVerdict::Fault:
      return "FAULT: " + describeConsequence(outcome) + "; " + share + recovery;
    case RunVerdict::Stopped: return "STOPPED: Twofold had to end a process; " + share + recovery;
    case RunVerdict::NothingChecked:
      return "NOTHING WAS CHECKED: " + (total == 0 ? "no kernel launch was seen" : share) +
             recovery;
    case RunVerdict::PartlyChecked:
      return formatted("{}{}; {} NOT checked{}", share,
                       recovered > 0 ? "" : ", no mismatch in those", record.unprotectedLaunches,
                       recovery);
    case RunVerdict::Checked: break;
  }
  return share + (recovered > 0 ? recovery : ", no mismatch");
}

}  // namespace

std::string describeUnits(const std::vector<uint32_t>& units) {
  constexpr size_t kLongest = 24;
  if (units.empty()) return "not recorded";
  std::string ranges = describeRanges(units);
  if (ranges.size() <= kLongest) return ranges;
  return formatted("{},... ({} units)", ranges.substr(0, ranges.rfind(',', kLongest / 2)),
                   units.size());
}

std::string summarise(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  std::string text = kernelTables(outcome);
  if (!text.empty()) text = messageLine("kernels") + text;
  for (const std::string& note : record.notes) text += messageLine("note: " + note);
  for (const std::string& cause : record.stops) text += messageLine("stopped: " + cause);
  if (outcome.faultRequested && record.plantedFaults == 0) {
    text += messageLine(
        "the fault was NOT planted: no checked write matched its kernel, launch, replica, "
        "unit and group");
  } else if (outcome.faultRequested && record.faults.empty()) {
    text += messageLine("the fault was planted and NOT detected");
  }
  text += faultLines(record);
  if (const auto time = deviceTimeOf(record)) {
    const double total = time->protectedSeconds + time->unprotectedSeconds;
    // Rounded down, so that 100% means all.
    text += messageLine(formatted("{}% of about {:.2f} ms of GPU time was in protected launches",
                                  static_cast<int>(100 * (time->protectedSeconds / total)),
                                  1e3 * total));
  }
  // Otherwise the summary of a crashed program would read like that of a finished one.
  if (!wasStopped(outcome) && outcome.programStatus.value_or(0) != 0)
    text += messageLine(formatted("the program ended with status {}", *outcome.programStatus));
  return text + messageLine(verdictLine(outcome));
}

}  // namespace twofold
