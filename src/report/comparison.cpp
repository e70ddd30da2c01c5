#include "report/comparison.h"

#include <algorithm>
#include <set>

#include "report/phrases.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string caveatOf(const std::vector<CampaignEntry>& campaigns) {
  std::vector<std::string> differences;
  const auto note = [&](const char* what, auto partOf) {
    const auto differs = [&](const CampaignEntry& entry) {
      return partOf(entry.record) != partOf(campaigns.front().record);
    };
    if (std::ranges::any_of(campaigns, differs)) differences.emplace_back(what);
  };
  note("their commands", [](const CampaignRecord& record) { return record.identity.command; });
  note("how trials are judged",
       [](const CampaignRecord& record) { return record.identity.judgedBy; });
  note("their devices", [](const CampaignRecord& record) { return record.devices; });
  return differences.empty() ? "" : "these campaigns also differ in " + join(differences, " and ");
}

}  // namespace

Comparison compare(const std::vector<CampaignEntry>& campaigns) {
  std::set<FaultModel> models;
  for (const CampaignEntry& entry : campaigns) models.insert(entry.record.identity.model);
  Comparison comparison{.models = {models.begin(), models.end()}, .caveat = caveatOf(campaigns)};
  for (size_t index = 0; index < campaigns.size(); ++index) {
    const CampaignIdentity& identity = campaigns[index].record.identity;
    const std::string protection = describeProtection(identity);
    if (comparison.rows.empty() || comparison.rows.back().protection != protection)
      comparison.rows.push_back({protection, std::vector<std::optional<size_t>>(models.size())});
    const auto column = std::distance(models.begin(), models.find(identity.model));
    comparison.rows.back().campaigns.at(column) = index;
  }
  return comparison;
}

}  // namespace twofold
