#include "report/summary.h"

#include "report/table.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string line(const std::string& text) { return formatted("twofold: {}\n", printable(text)); }

// Templates give names of thousands of characters. The record has them whole.
std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 72;
  return name.size() <= kLongest ? name : name.substr(0, kLongest - 3) + "...";
}

std::string kernelTables(const RunRecord& record) {
  std::vector<TableRow> checked{
      {"protected kernel", "launches", "replica 0 units", "replica 1 units"}};
  std::vector<TableRow> unchecked{{"unprotected kernel", "launches", "reason"}};
  for (const KernelRecord& kernel : record.kernels) {
    const std::string launches = std::to_string(kernel.launches);
    if (kernel.unprotectedReason) {
      unchecked.push_back({shortened(kernel.name), launches, *kernel.unprotectedReason});
    } else {
      checked.push_back({shortened(kernel.name), launches, describeUnits(kernel.units[0]),
                         describeUnits(kernel.units[1])});
    }
  }
  return (checked.size() > 1 ? formatTable(checked, "lrll") : "") +
         (unchecked.size() > 1 ? formatTable(unchecked, "lrl") : "");
}

std::string verdictLine(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  const uint64_t total = record.protectedLaunches + record.unprotectedLaunches;
  const std::string share = formatted("{} of {} protected (scheme {})", record.protectedLaunches,
                                      counted(total, "launch", "launches"), outcome.scheme);
  switch (verdictOf(outcome)) {
    case RunVerdict::Fault:
      return "FAULT: the program was stopped before it saw the result; " + share;
    case RunVerdict::NothingChecked:
      return "NOTHING WAS CHECKED: " + (total == 0 ? "no kernel launch was seen" : share);
    case RunVerdict::PartlyChecked:
      return formatted("{}, no mismatch in those; {} NOT checked", share,
                       record.unprotectedLaunches);
    case RunVerdict::Running:
    case RunVerdict::Checked: break;
  }
  return share + ", no mismatch";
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
  std::string text = kernelTables(record);
  if (!text.empty()) text = line("kernels") + text;
  for (const std::string& note : record.notes) text += line("note: " + note);
  if (outcome.faultRequested && record.plantedFaults == 0) {
    text += line(
        "the fault was NOT planted: no checked write matched its kernel, launch, replica, "
        "unit and group");
  } else if (outcome.faultRequested && record.faults.empty()) {
    text += line("the fault was planted and NOT detected");
  }
  for (const FaultRecord& fault : record.faults) {
    text += line(fault.description);
    if (fault.kind == "mismatch" && record.plantedFaults == 0) {
      text +=
          line("the cause is a hardware fault, or a data race or out-of-bounds read in the kernel");
    }
  }
  if (const auto time = deviceTimeOf(record)) {
    const double total = time->protectedSeconds + time->unprotectedSeconds;
    // Rounded down, so that 100% means all.
    text += line(formatted("{}% of about {:.2f} ms of GPU time was in protected launches",
                           static_cast<int>(100 * (time->protectedSeconds / total)), 1e3 * total));
  }
  // Otherwise the summary of a crashed program would read like that of a finished one.
  if (record.faults.empty() && outcome.programStatus.value_or(0) != 0)
    text += line(formatted("the program ended with status {}", *outcome.programStatus));
  return text + line(verdictLine(outcome));
}

}  // namespace twofold
