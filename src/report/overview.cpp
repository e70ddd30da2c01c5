#include "report/overview.h"

#include "report/comparison.h"
#include "report/fleet_summary.h"
#include "report/phrases.h"
#include "report/summary.h"
#include "report/table.h"
#include "support/campaign_names.h"

namespace twofold {
namespace {

std::string heading(const std::vector<std::string>& files,
                    const std::vector<std::string>& command) {
  const std::string source =
      files.size() == 1 ? files.front()
                        : formatted("{} and {}", files.front(),
                                    counted(files.size() - 1, "more shard", "more shards"));
  return messageLine(command.empty() ? source
                                     : source + ": " + shortened(describeCommand(command), 200));
}

std::string cellOf(const CampaignRecord& record) {
  const auto rate = OutcomeCounts(record.trials).rateOf(Outcome::SilentCorruption);
  return (rate ? describeRate(rate) : "none activated") + (isComplete(record) ? "" : " INCOMPLETE");
}

std::string sideBySide(const std::vector<CampaignEntry>& campaigns) {
  const Comparison comparison = compare(campaigns);
  std::vector<TableRow> rows{{"scheme"}};
  for (const FaultModel model : comparison.models) rows.front().push_back(nameOf(model));
  for (const Comparison::Row& row : comparison.rows) {
    TableRow& cells = rows.emplace_back(TableRow{row.protection});
    for (const auto& index : row.campaigns)
      cells.push_back(index ? cellOf(campaigns[*index].record) : "-");
  }
  return messageLine("silent corruptions among activated faults, with 95% intervals") +
         formatTable(rows, std::string(rows.front().size(), 'l')) +
         (comparison.caveat.empty() ? "" : messageLine("note: " + comparison.caveat));
}

}  // namespace

std::string summarise(const RecordSet& records, double coverage) {
  std::vector<std::string> parts;
  parts.reserve(records.runs.size() + records.campaigns.size() + 1);
  if (!records.hasOnlyWorstRuns()) {
    for (const auto& [file, outcome, assessments] : records.runs)
      parts.push_back(heading({file}, outcome.command) + summarise(outcome) +
                      summarise(assessments));
  }
  for (const auto& [files, record] : records.campaigns)
    parts.push_back(heading(files, record.identity.command) + summarise(record, coverage) +
                    summarise(assess(record)));
  if (records.campaigns.size() > 1) parts.push_back(sideBySide(records.campaigns));
  if (records.fleet) parts.push_back(summarise(*records.fleet));
  return join(parts, "\n");
}

}  // namespace twofold
