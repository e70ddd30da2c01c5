#include "report/campaign_record.h"

#include "report/json_field.h"
#include "report/phrases.h"
#include "support/campaign_names.h"

namespace twofold {

bool isControl(const CampaignRecord& record) { return record.identity.scheme == "none"; }

bool isComplete(const CampaignRecord& record) {
  return record.trials.size() == record.identity.trials;
}

std::string describeMissingTrials(const CampaignRecord& record) {
  constexpr size_t kMostRanges = 8;
  std::vector<std::string> ranges;
  uint64_t next = 0;
  const auto skipTo = [&](uint64_t present) {
    if (present > next && ranges.size() <= kMostRanges)
      ranges.push_back(present - next == 1 ? std::to_string(next)
                                           : formatted("{}-{}", next, present - 1));
    next = present + 1;
  };
  for (const Trial& trial : record.trials) skipTo(trial.number);
  skipTo(record.identity.trials);
  if (ranges.size() > kMostRanges) ranges.back() = "...";
  return join(ranges, ",");
}

std::string differenceBetween(const CampaignIdentity& one, const CampaignIdentity& other) {
  const auto partsOf = [](const CampaignIdentity& identity) {
    return std::vector<std::pair<const char*, std::string>>{
        {"commands", describeCommand(identity.command)},
        {"schemes", identity.scheme},
        {"placements", identity.placement},
        {"checkpoint settings", identity.checkpoint ? "on" : "off"},
        {"models", nameOf(identity.model)},
        {"seeds", std::to_string(identity.seed)},
        {"numbers of trials", std::to_string(identity.trials)},
        {"ways of judging a trial", identity.judgedBy},
        {"workloads", identity.workload}};
  };
  const auto ours = partsOf(one);
  const auto theirs = partsOf(other);
  for (size_t part = 0; part < ours.size(); ++part) {
    // An identity must still match itself after it was written and read.
    if (validUtf8(ours[part].second) == validUtf8(theirs[part].second)) continue;
    return formatted("their {} differ ({} and {})", ours[part].first, ours[part].second,
                     theirs[part].second);
  }
  const bool knowsCode = !one.code.empty() && !other.code.empty();
  return knowsCode && one.code != other.code
             ? "the code of their kernels, or a file of --check, differs"
             : "";
}

bool CampaignIdentity::operator==(const CampaignIdentity& other) const {
  return differenceBetween(*this, other).empty();
}

}  // namespace twofold
