#include "report/campaign_caveats.h"

#include "report/phrases.h"
#include "support/campaign_names.h"
#include "support/text.h"

namespace twofold {
namespace {

OutcomeCounts countWhere(const std::vector<Trial>& trials, const auto& isWanted) {
  OutcomeCounts counts;
  for (const Trial& trial : trials) {
    if (isWanted(trial)) counts.add(trial);
  }
  return counts;
}

}  // namespace

std::vector<std::string> caveatsOf(const CampaignRecord& record) {
  std::vector<std::string> clauses;
  if (isControl(record)) return clauses;
  const auto atSite = [&](std::string_view site) {
    const auto isThere = [&](const Trial& trial) { return trial.site.starts_with(site); };
    return countWhere(record.trials, isThere).activated();
  };
  const uint64_t activated = OutcomeCounts(record.trials).activated();
  const uint64_t onCpu = atSite(kSiteOnCpu);
  const uint64_t flips = atSite(kSiteOfFlip);
  if (onCpu > 0) {
    clauses.push_back(formatted(
        "{} of the {} faults were flips of a value that the CPU wrote, which always come before "
        "the comparison",
        onCpu, activated));
  }
  if (flips > 0) {
    clauses.push_back(formatted(
        "{} of the {} faults were flips of a finished launch's result, and hit no instruction",
        flips, activated));
  }
  // In a short kernel, most instructions are those that Twofold has added.
  const OutcomeCounts own =
      countWhere(record.trials, [](const Trial& trial) { return !trial.sourceLine.empty(); });
  if (record.identity.model == FaultModel::Transient &&
      own.activated() + onCpu + flips < activated) {
    clauses.push_back(
        own.activated() == 0
            ? "no fault is known to have hit the program's own code rather than Twofold's"
            : formatted("{} of the {} faults are known to have hit the program's own code rather "
                        "than Twofold's; their rate of silent corruption is {}",
                        own.activated(), activated,
                        describeRate(own.rateOf(Outcome::SilentCorruption))));
  }
  if (const size_t others = record.underOtherSchemes.size(); others > 0)
    clauses.push_back(counted(others, "kernel", "kernels") + " ran under another scheme, or none");
  return clauses;
}

}  // namespace twofold
