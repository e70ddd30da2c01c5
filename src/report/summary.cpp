#include "report/summary.h"

#include <algorithm>

#include "report/phrases.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold {
namespace {

// A UUID's first group tells the devices of one host apart.
std::string shortLabelOf(const KernelRecord& kernel) {
  constexpr size_t kFirstGroupEnd = 12;
  return kernel.deviceUuid.empty() ? kernel.device : kernel.deviceUuid.substr(0, kFirstGroupEnd);
}

std::string kernelTables(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  const bool namesDevices = record.devices.size() > 1;
  const auto rowOf = [&](const std::string& kernel, const std::string& device, TableRow rest) {
    if (namesDevices) rest.insert(rest.begin(), device);
    rest.insert(rest.begin(), kernel);
    return rest;
  };
  std::vector<TableRow> checked{
      rowOf("protected kernel", "device", {"launches", "replica 0 units", "replica 1 units"})};
  std::vector<TableRow> unchecked{rowOf("unprotected kernel", "device", {"launches", "reason"})};
  for (const KernelRecord& kernel : record.kernels) {
    const std::string launches = std::to_string(kernel.launches);
    if (kernel.unprotectedReason) {
      unchecked.push_back(rowOf(shortened(kernel.name), shortLabelOf(kernel),
                                {launches, *kernel.unprotectedReason}));
    } else {
      const std::string scheme = kernel.scheme == outcome.scheme ? "" : " (" + kernel.scheme + ")";
      checked.push_back(
          rowOf(shortened(kernel.name) + scheme, shortLabelOf(kernel),
                {launches, describeUnits(kernel.units[0]), describeUnits(kernel.units[1])}));
    }
  }
  const std::string front = namesDevices ? "ll" : "l";
  return (checked.size() > 1 ? formatTable(checked, front + "rll") : "") +
         (unchecked.size() > 1 ? formatTable(unchecked, front + "rl") : "");
}

std::string describeSchemeOf(const RunOutcome& outcome) {
  if (outcome.scheme.empty()) return "";
  const bool sharedUnit = outcome.placement == "same" && outcome.scheme.starts_with("diverse");
  return formatted(" (scheme {}{})", outcome.scheme,
                   sharedUnit ? ", but the replicas shared a unit" : "");
}

std::string describeUnchecked(const RunRecord& record) {
  std::vector<std::string> parts;
  if (record.unprotectedLaunches > 0)
    parts.push_back(formatted("{} NOT checked", record.unprotectedLaunches));
  if (!record.gaps.empty()) parts.emplace_back("part of the run was NOT seen");
  return join(parts, "; ");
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
  const std::string share =
      formatted("{} of {} protected{}", record.protectedLaunches,
                counted(total, "launch", "launches"), describeSchemeOf(outcome));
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
      return formatted("{}{}; {}{}", share, recovered > 0 ? "" : ", no mismatch in those",
                       describeUnchecked(record), recovery);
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
  for (const std::string& gap : record.gaps) text += messageLine("note: " + gap);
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
