// The sections of the page, each in a file of its own.
#pragma once

#include "report/page/html.h"
#include "report/record_set.h"

namespace twofold::page {

/// The ids that links lead to.
inline std::string runAnchor(size_t index) { return "run-" + std::to_string(index + 1); }
inline std::string campaignAnchor(size_t index) { return "campaign-" + std::to_string(index + 1); }

/// The gravest first. Only a finished run in which every launch was checked reads as a pass, and a
/// campaign that meets its criteria. A control gets a verdict only if it has no protected campaign
/// beside it.
Html verdicts(const RecordSet& records);
/// A device links to its evidence, if that is among the `runs`.
Html fleetSection(const Fleet& fleet, const std::vector<RunEntry>& runs);
Html comparisonSection(const std::vector<CampaignEntry>& campaigns);
Html runSection(const RunEntry& run, size_t index);
Html campaignSection(const CampaignEntry& campaign, size_t index, double coverage);
/// What the replicas share, and what is not claimed.
Html limitsSection(const RecordSet& records);

/// For each device, which replica ran on which unit.
Html unitMaps(const RunRecord& record);

}  // namespace twofold::page
