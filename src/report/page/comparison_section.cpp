#include "report/comparison.h"
#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "report/phrases.h"
#include "support/campaign_names.h"

namespace twofold::page {
namespace {

Html cellOf(const CampaignRecord& record, size_t index) {
  const OutcomeCounts counts(record.trials);
  const uint64_t escapes = counts[Outcome::SilentCorruption];
  return element(
      "a",
      {{"class", escapes > 0 && !isControl(record) ? "cell escaped" : "cell"},
       {"href", "#" + campaignAnchor(index)}},
      rateWithInterval(counts.rateOf(Outcome::SilentCorruption)) + outcomeBar(counts) +
          tag("small", number(escapes) + " of " + number(counts.activated())) +
          (isComplete(record) ? Html() : " " + styled("span", "badge warn", "incomplete")));
}

}  // namespace

Html comparisonSection(const std::vector<CampaignEntry>& campaigns) {
  const Comparison comparison = compare(campaigns);
  Row header{"Scheme"};
  for (const FaultModel model : comparison.models) header.emplace_back(nameOf(model));
  std::vector<Row> rows;
  for (const Comparison::Row& row : comparison.rows) {
    Row& cells = rows.emplace_back(
        Row{tag("b", row.protection) + (row.protection == "none" ? " (control)" : "")});
    for (const auto& index : row.campaigns)
      cells.push_back(index ? cellOf(campaigns[*index].record, *index) : tag("small", "not run"));
  }
  Html legend;
  for (const Outcome outcome : kActivatedOutcomes)
    legend += swatch(nameOf(outcome), describeOutcome(outcome));
  return element(
      "article", {{"id", "comparison"}},
      tag("h2", "Silent corruption by scheme and fault model") +
          (comparison.caveat.empty()
               ? Html()
               : styled("p", "caveat warn", "Compare with care: " + comparison.caveat + ".")) +
          table(header, std::string(header.size(), 'l'), rows) + styled("p", "legend", legend) +
          remark("Each cell has the share of activated faults that ended in silent corruption, its "
                 "95% interval, and a bar of all their outcomes."));
}

}  // namespace twofold::page
