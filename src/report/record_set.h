// The records that one report shows, with shards merged.
#pragma once

#include "report/campaign_record.h"
#include "report/run_outcome.h"

namespace twofold {

struct RunEntry {
  std::string file;
  RunOutcome outcome;
};

struct CampaignEntry {
  std::vector<std::string> files;
  CampaignRecord record;
};

struct RecordSet {
  std::vector<RunEntry> runs;
  /// From the least protection to the most, and then by model.
  std::vector<CampaignEntry> campaigns;
};

/// Campaign records with the same scheme, placement, checkpoint and model are shards of one
/// campaign. Throws a UsageError if a file is unreadable, damaged or foreign, or if shards do not
/// fit.
RecordSet readRecords(const std::vector<std::string>& files);

}  // namespace twofold
