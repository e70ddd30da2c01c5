#include <algorithm>

#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "report/overview.h"
#include "report/page/page.h"
#include "report/phrases.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

namespace fs = std::filesystem;

// What an output would replace, if that is a record.
RecordSet recordAt(const std::string& path) {
  std::error_code ignored;
  if (isStream(path) || !fs::is_regular_file(path, ignored)) return {};
  try {
    return readRecords({path});
  } catch (const UsageError&) {
    return {};
  }
}

// In `--json shard-*.json` the shell makes the first shard the output.
void checkJsonOutput(const ReportArguments& arguments, const RecordSet& records) {
  if (records.campaigns.size() != 1) {
    throw UsageError(
        formatted("--json needs the shards of exactly one campaign, and these files hold {}",
                  counted(records.campaigns.size(), "campaign", "campaigns")));
  }
  const CampaignRecord& merged = records.campaigns.front().record;
  for (const auto& [files, old] : recordAt(arguments.json).campaigns) {
    if (old.identity == merged.identity &&
        !std::ranges::includes(merged.trials, old.trials, {}, &Trial::number, &Trial::number)) {
      throw UsageError(formatted(
          "--json would overwrite {}, which holds other trials of this campaign", arguments.json));
    }
  }
}

double coverageFor(const ReportArguments& arguments, const RecordSet& records) {
  if (!arguments.coverage) return kDefaultCoverage;
  // 0.99 is more likely meant as a share than as a percentage.
  if (!(*arguments.coverage > 1 && *arguments.coverage <= 100)) {
    throw UsageError(formatted("--coverage takes a percentage above 1 and up to 100, not {}",
                               *arguments.coverage));
  }
  if (std::ranges::none_of(records.campaigns, [](const CampaignEntry& campaign) {
        return campaign.record.identity.model == FaultModel::Memory;
      })) {
    throw UsageError("--coverage needs a campaign of 'twofold inject --model memory'");
  }
  return *arguments.coverage / 100;
}

// Controls are meant to fail, so they are judged only if there is nothing else. Says whether all
// that is judged passes.
bool applyCriteria(const Criteria& criteria, RecordSet& records) {
  if (criteria.isEmpty()) return true;
  if (records.fleet && !records.fleet->unreadable.empty()) {
    throw UsageError("nothing can pass while a record that might fail is unreadable: " +
                     records.fleet->unreadable.front());
  }
  if (criteria.maxEscapes && records.campaigns.empty())
    throw UsageError("--max-escapes needs the record of a campaign");
  if (records.hasOnlyWorstRuns())
    throw UsageError("--max-escapes and --verdict-within judge no more than ten runs");
  if (records.runs.empty() && records.campaigns.empty())
    throw UsageError("--verdict-within needs campaigns, or up to ten runs");
  const bool hasOnlyControls =
      std::ranges::all_of(records.campaigns, isControl, &CampaignEntry::record);
  bool passes = !records.fleet || records.fleet->faultyDevices() == 0;
  std::vector<const CampaignRecord*> protectedCampaigns;
  for (auto& [files, record] : records.campaigns) {
    if (isControl(record) && !hasOnlyControls) continue;
    if (!isControl(record)) protectedCampaigns.push_back(&record);
    if (criteria.maxEscapes) record.criteria.maxEscapes = criteria.maxEscapes;
    if (criteria.verdictSeconds) record.criteria.verdictSeconds = criteria.verdictSeconds;
    passes = passes && areAllMet(assess(record));
  }
  for (RunEntry& run : records.runs) {
    run.assessments = assess(run.outcome, criteria, protectedCampaigns);
    passes = passes && areAllMet(run.assessments);
  }
  return passes;
}

}  // namespace

int reportCommand(const ReportArguments& arguments) {
  checkOutputs({{"--html", arguments.html, FileKind::ReportPage},
                {"--json", arguments.json, FileKind::CampaignRecord}},
               filesIn(arguments.files));
  RecordSet records = readRecords(arguments.files);
  const bool passes = applyCriteria(arguments.criteria, records);
  const double coverage = coverageFor(arguments, records);
  if (!arguments.json.empty()) {
    checkJsonOutput(arguments, records);
    writeOutput(arguments.json, toJson(records.campaigns.front().record));
  }
  if (!arguments.html.empty())
    writeOutput(arguments.html, toHtml(records, TWOFOLD_VERSION, coverage));
  std::string text = summarise(records, coverage);
  if (!arguments.criteria.isEmpty() &&
      (records.fleet || records.runs.size() + records.campaigns.size() > 1))
    text += "\n" + messageLine(passes ? "all together: PASSED" : "all together: FAILED");
  if (arguments.html != "/dev/stdout" && arguments.json != "/dev/stdout")
    writeAll(STDOUT_FILENO, text, "the report");
  return passes ? 0 : kExitCriterionMissed;
}

}  // namespace twofold::cli
