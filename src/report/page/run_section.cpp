#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "report/kernel_groups.h"
#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "report/phrases.h"
#include "report/sampling.h"
#include "report/watch_summary.h"
#include "support/text.h"

namespace twofold::page {
namespace {

double shareOf(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string secondsOrDash(const std::optional<double>& seconds) {
  return seconds ? describeSeconds(*seconds) : "–";
}

Html runFacts(const RunEntry& run) {
  const RunOutcome& outcome = run.outcome;
  std::set<std::string> devices;
  for (const KernelRecord& kernel : outcome.record.kernels)
    devices.insert(labelOfDevice(outcome.record, kernel.device, kernel.deviceUuid));
  devices.erase("");
  const std::optional<BundleRecord>& bundle = outcome.origin.bundle;
  return facts({{"Command", code(describeCommand(outcome.command))},
                {"Device", join({devices.begin(), devices.end()}, ", ")},
                {"Scheme", outcome.watch ? "" : outcome.scheme},
                {"Placement", outcome.watch ? "" : outcome.placement},
                {"On a mismatch", outcome.policy},
                {"Bundle", bundle ? code(bundle->path) + ", " + code(bundle->hash) : Html()},
                {"Started", outcome.origin.started},
                {"Host", outcome.origin.host},
                {"Twofold", outcome.origin.version},
                {"Record", code(run.file)}});
}

Row shareRow(const char* measure, double share, const std::string& covered,
             const std::string& rest) {
  return {measure,
          bar({{"protected", "protected", share}, {"unprotected", "unprotected", 1 - share}}),
          tag("b", describeShare(share)), covered, rest};
}

Html protectedShare(const RunRecord& record) {
  const uint64_t total = record.protectedLaunches + record.unprotectedLaunches;
  if (total == 0) return remark("The record has no launches.");
  std::vector<Row> rows{shareRow("By launches", shareOf(record.protectedLaunches, total),
                                 number(record.protectedLaunches),
                                 number(record.unprotectedLaunches))};
  const auto time = deviceTimeOf(record);
  if (time) {
    rows.push_back(shareRow(
        "By device time",
        time->protectedSeconds / (time->protectedSeconds + time->unprotectedSeconds),
        describeSeconds(time->protectedSeconds), describeSeconds(time->unprotectedSeconds)));
  }
  return table({"", "", "Share", swatch("protected", "Protected"),
                swatch("unprotected", "Unprotected")},
               "lcrrr", rows) +
         remark(time ? "Device time is what the launches would take unprotected, estimated from a "
                       "sample."
                     : "No launch was timed, so the share by device time is unknown.");
}

Html nameOfRow(const RunRecord& record, const KernelRecord& kernel) {
  Html name = kernelName(kernel.name);
  if (record.devices.size() > 1)
    name += Html(" on " + labelOfDevice(record, kernel.device, kernel.deviceUuid));
  return kernel.library.empty() ? name : name + styled("small", "library", kernel.library);
}

// Only CUDA's kernels have libraries.
Html libraryTable(const RunOutcome& outcome) {
  const auto hasLibrary = [](const KernelRecord& kernel) { return !kernel.library.empty(); };
  if (std::ranges::none_of(outcome.record.kernels, hasLibrary)) return {};
  std::vector<Row> rows;
  for (const KernelGroup& group : groupKernels(outcome.record)) {
    const KernelRecord& kernel = *group.heaviest;
    rows.push_back({hasLibrary(kernel) ? code(kernel.library) : Html("–"), number(group.kernels),
                    number(group.launches), secondsOrDash(group.seconds),
                    kernel.unprotectedReason ? styled("span", "badge warn", "none") +
                                                   Html(" " + *kernel.unprotectedReason)
                                             : Html(describeRoute(kernel, outcome.scheme))});
  }
  return table({"Library", "Kernels", "Launches", "Time", "Protection"}, "lrrrl", rows);
}

// The weightiest first, since a long table is folded.
std::vector<const KernelRecord*> byWeight(const RunRecord& record) {
  std::vector<const KernelRecord*> kernels;
  kernels.reserve(record.kernels.size());
  for (const KernelRecord& kernel : record.kernels) kernels.push_back(&kernel);
  std::ranges::sort(kernels, [](const KernelRecord* one, const KernelRecord* other) {
    return std::tie(other->seconds, other->launches, one) <
           std::tie(one->seconds, one->launches, other);
  });
  return kernels;
}

Html samplingTables(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  Html figures;
  for (const std::string& clause : describeSampling(outcome)) figures += tag("li", clause);
  std::vector<Row> sampled;
  std::vector<Row> skipped;
  for (const KernelRecord* kernel : byWeight(record)) {
    const Sampling& sampling = kernel->sampling;
    if (kernel->unprotectedReason && !isNotSampled(*kernel)) {
      skipped.push_back(
          {nameOfRow(record, *kernel), number(kernel->launches), *kernel->unprotectedReason});
    } else {
      sampled.push_back({nameOfRow(record, *kernel), number(kernel->launches),
                         secondsOrDash(kernel->seconds),
                         number(kernel->unprotectedReason ? sampling.samples : kernel->launches),
                         number(sampling.skips), number(sampling.unexplained)});
    }
  }
  return tag("ul", figures) +
         table({"Kernel", "Launches", "Time", "Samples", "Skipped", "Unexplained"}, "lrrrrr",
               sampled) +
         table({"Skipped kernel", "Launches", "Reason"}, "lrl", skipped);
}

Html kernelTable(const RunOutcome& outcome, bool ofProtected) {
  const RunRecord& record = outcome.record;
  std::vector<Row> rows;
  for (const KernelRecord* kernel : byWeight(record)) {
    if (kernel->unprotectedReason.has_value() == ofProtected) continue;
    Row& row = rows.emplace_back(
        Row{nameOfRow(record, *kernel), number(kernel->launches), secondsOrDash(kernel->seconds)});
    if (ofProtected) {
      row.emplace_back(kernel->route.empty() ? "–" : describeRoute(*kernel, outcome.scheme));
      for (const auto& units : kernel->units) row.emplace_back(describeUnits(units));
    } else {
      row.emplace_back(describeReason(*kernel));
    }
  }
  if (!ofProtected)
    return table({"Unprotected kernel", "Launches", "Time", "Reason"}, "lrrl", rows);
  return table(
      {"Protected kernel", "Launches", "Time", "Route", "Units of replica 0", "Units of replica 1"},
      "lrrlll", rows);
}

std::string meaningOf(const std::string& diagnosis, bool isWatch) {
  if (diagnosis == "permanent" && isWatch) return "it follows a unit";
  if (diagnosis == "transient") return "it did not recur; a rare race can also cause that";
  if (diagnosis == "permanent") return "it follows a unit, which also failed a known answer";
  if (diagnosis == "unexplained") return "it recurs on any units: a race or a widespread defect";
  return "";
}

Html faultTable(const RunOutcome& outcome) {
  const std::vector<const FaultRecord*> faults = faultsByGravity(outcome.record);
  std::vector<Row> rows;
  rows.reserve(faults.size());
  for (const FaultRecord* fault : faults) {
    rows.push_back(
        {number(fault - outcome.record.faults.data() + 1),
         fault->recovered ? styled("span", "badge warn", "recovered")
                          : styled("span", "badge fail", "not recovered"),
         tag("p", fault->description) +
             (fault->resolution.empty() ? Html() : styled("p", "resolution", fault->resolution)),
         fault->diagnosis.empty()
             ? Html("none made")
             : tag("b", fault->diagnosis) +
                   styled("small", "meaning",
                          meaningOf(fault->diagnosis, outcome.watch.has_value())),
         fault->badUnits.empty() ? "–" : describeRanges(fault->badUnits)});
  }
  const FaultCounts& unlisted = outcome.unlistedFaults;
  if (unlisted.detected > 0) {
    return remark(formatted("The record counts {} detected and {} recovered, and describes none.",
                            number(unlisted.detected), number(unlisted.recovered)));
  }
  return table({"No.", "Result", "Fault and resolution", "Diagnosis", "Bad units"}, "rllll", rows);
}

Html twinGapChart(const RunRecord& record) {
  constexpr std::array<const char*, std::tuple_size_v<TwinGaps>> kBins{
      "under 1 µs", "1 to 10 µs", "10 to 100 µs", "0.1 to 1 ms", "1 to 10 ms", "10 ms or more"};
  TwinGaps gaps{};
  for (const KernelRecord& kernel : record.kernels)
    std::ranges::transform(gaps, kernel.twinGaps, gaps.begin(), std::plus());
  const uint64_t total = std::reduce(gaps.begin(), gaps.end());
  if (total == 0)
    return remark(
        "Not recorded: the device has no clock that Twofold can read, or the scheme keeps no "
        "records.");
  std::vector<Row> rows;
  for (size_t bin = 0; bin < gaps.size(); ++bin) {
    const double share = shareOf(gaps.at(bin), total);
    rows.push_back({kBins.at(bin), bar({{"protected", kBins.at(bin), share}}), describeShare(share),
                    number(gaps.at(bin))});
  }
  return table({"Between their starts", "", "Share", "Sampled chunks"}, "lcrr", rows) +
         remark(
             "A disturbance of power or clock that lasts longer than the gap can hit both twins "
             "alike.");
}

Html latencies(const RunRecord& record) {
  std::vector<Row> rows;
  for (const KernelRecord& kernel : record.kernels) {
    if (!kernel.verdictLatency) continue;
    rows.push_back({nameOfRow(record, kernel), describeSeconds(kernel.verdictLatency->meanSeconds),
                    describeSeconds(kernel.verdictLatency->longestSeconds)});
  }
  std::vector<double> toVerdict;
  std::vector<double> toRecovery;
  for (const FaultRecord& fault : record.faults) {
    if (fault.secondsToVerdict > 0) toVerdict.push_back(fault.secondsToVerdict);
    if (fault.secondsToRecovery) toRecovery.push_back(*fault.secondsToRecovery);
  }
  const Html tables = table({"From launch to verdict", "Mean", "Longest"}, "lrr", rows) +
                      faultLatencies(toVerdict, toRecovery);
  if (tables.markup().empty()) return remark("Not recorded.");
  return tables + remark(
                      "The host asks for a verdict only when it needs it, so these times include "
                      "the program's own work. They are measurements, not bounds.");
}

Html notes(const RunRecord& record) {
  Html paragraphs;
  for (const std::string& note : record.notes) paragraphs += tag("p", note);
  return paragraphs;
}

}  // namespace

Html runSection(const RunEntry& run, size_t index) {
  const RunRecord& record = run.outcome.record;
  const bool isWatch = run.outcome.watch.has_value();
  Html content = tag("h2", formatted("{} {}", isWatch ? "Watch" : "Run", index + 1)) +
                 runFacts(run) + section("Faults", faultTable(run.outcome));
  content += isWatch
                 ? section("Samples", samplingTables(run.outcome))
                 : section("Protected share", protectedShare(record) + libraryTable(run.outcome) +
                                                  kernelTable(run.outcome, false) +
                                                  kernelTable(run.outcome, true));
  if (!isWatch && (record.protectedLaunches > 0 || !record.faults.empty())) {
    content += section("Units by replica", unitMaps(record)) +
               section("Time between twins", twinGapChart(record)) +
               section("Latencies", latencies(record));
  }
  return element("article", {{"id", runAnchor(index)}}, content + section("Notes", notes(record)));
}

}  // namespace twofold::page
