// A campaign for a terminal.
#include <span>

#include "report/campaign_caveats.h"
#include "report/phrases.h"
#include "report/table.h"
#include "report/vulnerability.h"
#include "support/campaign_names.h"

namespace twofold {
namespace {

constexpr size_t kMostRows = 12;

std::string andMore(size_t total, size_t shown) {
  return total > shown ? formatted("  and {} more, which the record lists\n", total - shown) : "";
}

std::string outcomeTable(const OutcomeCounts& counts) {
  std::vector<TableRow> rows{{"outcome", "trials", "rate", "95% interval", "of"}};
  for (const Outcome outcome : kAllOutcomes) {
    const auto rate = counts.rateOf(outcome);
    rows.push_back({describeOutcome(outcome), std::to_string(counts[outcome]),
                    rate ? describeShare(rate->value) : "-", rate ? describeInterval(*rate) : "-",
                    formatted("{} {}", counts.baseOf(outcome),
                              outcome == Outcome::NotActivated ? "trials" : "activated")});
  }
  rows.push_back(
      {"  of those: recovered, yet wrong", std::to_string(counts.recoveredYetWrong()), "", "", ""});
  return formatTable(rows, "lrrll");
}

std::string groupTable(const char* title, const std::vector<OutcomeGroup>& groups) {
  if (groups.empty()) return "";
  std::vector<TableRow> rows{{title, "activated", "masked", "recovered", "detected", "crash",
                              "hang", "silent", "silent rate"}};
  for (const auto& [name, counts] : std::span(groups).first(std::min(groups.size(), kMostRows))) {
    TableRow& row =
        rows.emplace_back(TableRow{shortened(name, 40), std::to_string(counts.activated())});
    for (const Outcome outcome : kActivatedOutcomes) row.push_back(std::to_string(counts[outcome]));
    row.push_back(describeRate(counts.rateOf(Outcome::SilentCorruption)));
  }
  return "\n" + formatTable(rows, "lrrrrrrrl") + andMore(groups.size(), kMostRows);
}

std::string escapeTable(const std::vector<Trial>& trials, uint64_t escapes) {
  constexpr size_t kMostEscapes = 5;
  if (escapes == 0) return "";
  std::vector<TableRow> rows{{"trial", "place", "silent corruption"}};
  for (const Trial& trial : trials) {
    if (trial.outcome != Outcome::SilentCorruption || rows.size() > kMostEscapes) continue;
    rows.push_back({std::to_string(trial.number), shortened(describePlace(trial), 100),
                    shortened(trial.description, 200)});
  }
  return "\n" + formatTable(rows, "rll") + andMore(escapes, kMostEscapes);
}

std::string kernelTable(const TableRow& heads, const std::vector<KernelRecord>& kernels) {
  if (kernels.empty()) return "";
  std::vector<TableRow> rows{heads};
  for (const KernelRecord& kernel : std::span(kernels).first(std::min(kernels.size(), kMostRows))) {
    rows.push_back(
        {shortened(kernel.name), std::to_string(kernel.launches), describeSchemeOrReason(kernel)});
  }
  return "\n" + formatTable(rows, "lrl") + andMore(kernels.size(), kMostRows);
}

}  // namespace

std::string summarise(const CampaignRecord& record, double coverage) {
  const CampaignIdentity& identity = record.identity;
  const OutcomeCounts counts(record.trials);
  const std::string verdict = isComplete(record)
                                  ? describeFinding(counts)
                                  : formatted("INCOMPLETE: {}; so far {}", describeProgress(record),
                                              describeFinding(counts));
  const std::string detection = isControl(record) ? "" : describeDetection(counts);
  std::string caveats;
  for (const std::string& clause : caveatsOf(record)) caveats += messageLine(clause);
  return messageLine(formatted("campaign: scheme {}; model {}; seed {}",
                               describeProtection(identity), nameOf(identity.model),
                               identity.seed)) +
         outcomeTable(counts) + groupTable("kernel", outcomesBy(record.trials, &Trial::kernel)) +
         groupTable("buffer", outcomesBy(record.trials, &Trial::buffer)) +
         groupTable("site", outcomesBy(record.trials, &Trial::site)) +
         escapeTable(record.trials, counts[Outcome::SilentCorruption]) +
         kernelTable({"kernel that got NO faults", "launches", "reason"}, record.notInjected) +
         kernelTable({"kernel under another scheme", "launches", "scheme"},
                     record.underOtherSchemes) +
         summariseProfile(record.trials, coverage) + caveats +
         (detection.empty() ? "" : messageLine(detection)) + messageLine(verdict);
}

}  // namespace twofold
