#include <algorithm>

#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "report/overview.h"
#include "report/page/page.h"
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

}  // namespace

int reportCommand(const ReportArguments& arguments) {
  checkOutputs({{"--html", arguments.html, FileKind::ReportPage},
                {"--json", arguments.json, FileKind::CampaignRecord}},
               filesIn(arguments.files));
  const RecordSet records = readRecords(arguments.files);
  const double coverage = coverageFor(arguments, records);
  if (!arguments.json.empty()) {
    checkJsonOutput(arguments, records);
    writeOutput(arguments.json, toJson(records.campaigns.front().record));
  }
  if (!arguments.html.empty())
    writeOutput(arguments.html, toHtml(records, TWOFOLD_VERSION, coverage));
  if (arguments.html != "/dev/stdout" && arguments.json != "/dev/stdout")
    writeAll(STDOUT_FILENO, summarise(records, coverage), "the report");
  return 0;
}

}  // namespace twofold::cli
