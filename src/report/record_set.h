// The records that one report shows, with shards merged.
#pragma once

#include "report/campaign_record.h"
#include "report/fleet.h"
#include "report/run_outcome.h"

namespace twofold {

struct RunEntry {
  std::string file;
  RunOutcome outcome;
  /// By the user's criteria, if there are any.
  std::vector<Assessment> assessments;
};

struct CampaignEntry {
  std::vector<std::string> files;
  CampaignRecord record;
};

struct RecordSet {
  /// Of many, only those that are the evidence against the worst devices.
  std::vector<RunEntry> runs;
  /// From the least protection to the most, and then by model.
  std::vector<CampaignEntry> campaigns;
  /// If there is a screen, a file that was left out, runs on several devices, or many runs.
  std::optional<Fleet> fleet;

  bool hasOnlyWorstRuns() const { return fleet && fleet->runs + fleet->watches > runs.size(); }
};

/// The paths, with each folder replaced by the files below it whose names end in ".json". Throws a
/// UsageError for a folder that has none, or cannot be listed.
std::vector<std::string> filesIn(const std::vector<std::string>& paths);

/// Campaign records with the same scheme, placement, checkpoint and model are shards of one
/// campaign. Throws a UsageError if a file is unreadable, damaged or foreign, or if shards do not
/// fit. Such a file that was found in a folder is only listed as left out: one of thousands must
/// not keep the others from view.
RecordSet readRecords(const std::vector<std::string>& paths);

}  // namespace twofold
