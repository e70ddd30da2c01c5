// Campaigns side by side: a row for each scheme, a column for each fault model.
#pragma once

#include "report/record_set.h"

namespace twofold {

struct Comparison {
  struct Row {
    std::string protection;
    /// For each model, the index of its campaign, if there is one.
    std::vector<std::optional<size_t>> campaigns;
  };

  std::vector<FaultModel> models;
  std::vector<Row> rows;
  /// Why the cells cannot be compared as they are. Empty if they can.
  std::string caveat;
};

Comparison compare(const std::vector<CampaignEntry>& campaigns);

}  // namespace twofold
