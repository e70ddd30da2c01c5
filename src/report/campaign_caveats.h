// What a reader must know before relying on a campaign's rates.
#pragma once

#include "report/campaign_record.h"

namespace twofold {

/// Clauses for the terminal and the page.
std::vector<std::string> caveatsOf(const CampaignRecord& record);

}  // namespace twofold
