#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "report/phrases.h"
#include "report/vulnerability.h"
#include "support/campaign_names.h"

namespace twofold::page {
namespace {

Html campaignFacts(const CampaignEntry& campaign) {
  constexpr std::array<const char*, kModelNames.size()> kModels{
      "the result of one dynamic instruction, in one lane or a whole warp",
      "a stuck bit in one lane of one unit, for one class of instructions",
      "the same corruption on every unit within one window of time",
      "flipped bits in a buffer, at a random place and time"};
  const CampaignRecord& record = campaign.record;
  const CampaignIdentity& identity = record.identity;
  const std::optional<BundleRecord> bundle =
      record.sittings.empty() ? std::nullopt : record.sittings.front().origin.bundle;
  return facts(
      {{"Command", code(describeCommand(identity.command))},
       {"Device", join(record.devices, ", ")},
       {"Fault model",
        nameOf(identity.model) + ": " + kModels.at(static_cast<size_t>(identity.model))},
       {"Trials", isComplete(record) ? Html(number(identity.trials))
                                     : styled("span", "badge warn", "incomplete") + " " +
                                           describeProgress(record)},
       {"Seed", std::to_string(identity.seed)},
       {"Judged by", identity.judgedBy},
       {"Bundle", bundle ? code(bundle->path) + ", " + code(bundle->hash) : Html()},
       {"Workload",
        formatted("launches that can get faults: {}; digest ", number(record.launches)) +
            code(identity.workload)},
       {campaign.files.size() == 1 ? "Record" : "Shards", code(join(campaign.files, ", "))}});
}

Html outcomeTable(const OutcomeCounts& counts) {
  std::vector<Row> rows;
  for (const Outcome outcome : kAllOutcomes) {
    const auto rate = counts.rateOf(outcome);
    rows.push_back({swatch(nameOf(outcome), describeOutcome(outcome)), number(counts[outcome]),
                    number(counts.baseOf(outcome)),
                    rate ? tag("b", describeShare(rate->value)) : "–",
                    rate ? describeInterval(*rate) : "–",
                    rate ? intervalChart(*rate, nameOf(outcome)) : Html()});
  }
  rows.push_back({"of those: recovered, yet wrong", number(counts.recoveredYetWrong()),
                  number(counts.activated()), "", "", Html()});
  return table({"Outcome", "Trials", "Out of", "Rate", "95% interval", "0 to 100%"}, "lrrrrc",
               rows);
}

Html groupTable(const char* title, const std::vector<OutcomeGroup>& groups) {
  std::vector<Row> rows;
  for (const auto& [name, counts] : groups) {
    Row& row = rows.emplace_back(Row{kernelName(name), number(counts.activated())});
    for (const Outcome outcome : kActivatedOutcomes)
      row.push_back(counts[outcome] == 0 ? styled("span", "zero", "0") : number(counts[outcome]));
    row.push_back(rateWithInterval(counts.rateOf(Outcome::SilentCorruption)));
  }
  if (rows.empty()) return {};
  return styled("div", "groups",
                table({title, "Activated", "Masked", "Recovered", "Detected", "Crash", "Hang",
                       "Silent", "Silent rate, 95% interval"},
                      "lrrrrrrrr", rows));
}

Html profileTable(const std::vector<Trial>& trials, double coverage) {
  const auto profile = profileOf(trials, coverage);
  if (!profile) return {};
  std::vector<Row> rows;
  for (const VulnerabilityProfile::Entry& entry : profile->entries) {
    rows.push_back({kernelName(entry.buffer), number(entry.faults), number(entry.wrong),
                    rateWithInterval(entry.share), describeShare(entry.covered.value),
                    entry.proposed ? tag("b", "yes") : "no",
                    intervalChart(entry.share, nameOf(Outcome::SilentCorruption))});
  }
  return tag("p", "Proposal: " + profile->proposal + ".") +
         table({"Buffer", "Faults", "Wrong", "Share of wrong results", "Covered so far", "Guard",
                "0 to 100%"},
               "lrrrrrc", rows) +
         remark("This assumes that a guard catches every fault in its buffer.");
}

Html escapeTable(const std::vector<Trial>& trials) {
  std::vector<Row> rows;
  for (const Trial& trial : trials) {
    if (trial.outcome != Outcome::SilentCorruption) continue;
    rows.push_back({std::to_string(trial.number), kernelName(describePlace(trial)), trial.site,
                    trial.description});
  }
  return table({"Trial", "Place", "What was hit", "Fault"}, "rlll", rows);
}

Html kernelTable(const char* lastHead, const std::vector<KernelRecord>& kernels) {
  std::vector<Row> rows;
  rows.reserve(kernels.size());
  for (const KernelRecord& kernel : kernels)
    rows.push_back(
        {kernelName(kernel.name), number(kernel.launches), describeSchemeOrReason(kernel)});
  return table({"Kernel", "Launches", lastHead}, "lrl", rows);
}

Html latencies(const std::vector<Trial>& trials) {
  std::vector<double> toVerdict;
  std::vector<double> toRecovery;
  for (const Trial& trial : trials) {
    if (trial.secondsToVerdict) toVerdict.push_back(*trial.secondsToVerdict);
    if (trial.secondsToRecovery) toRecovery.push_back(*trial.secondsToRecovery);
  }
  return faultLatencies(std::move(toVerdict), std::move(toRecovery));
}

}  // namespace

Html campaignSection(const CampaignEntry& campaign, size_t index, double coverage) {
  const CampaignRecord& record = campaign.record;
  const std::vector<Trial>& trials = record.trials;
  return element(
      "article", {{"id", campaignAnchor(index)}},
      tag("h2",
          isControl(record)
              ? formatted("Control: {} faults without protection", nameOf(record.identity.model))
              : formatted("Campaign: {} faults under {}", nameOf(record.identity.model),
                          describeProtection(record.identity))) +
          campaignFacts(campaign) + section("Outcomes", outcomeTable(OutcomeCounts(trials))) +
          section("Where the faults fell",
                  groupTable("Kernel", outcomesBy(trials, &Trial::kernel)) +
                      groupTable("Buffer", outcomesBy(trials, &Trial::buffer)) +
                      groupTable("What was hit", outcomesBy(trials, &Trial::site)) +
                      groupTable("Source line", outcomesBy(trials, &Trial::sourceLine))) +
          section("Vulnerability profile", profileTable(trials, coverage)) +
          section("Kernels that got no faults", kernelTable("Reason", record.notInjected)) +
          section("Kernels under another scheme", kernelTable("Scheme", record.underOtherSchemes)) +
          section("Silent corruptions", escapeTable(trials)) +
          section("Latencies", latencies(trials)));
}

}  // namespace twofold::page
