#include "report/criteria.h"

#include <algorithm>
#include <cmath>

#include "report/phrases.h"
#include "report/run_outcome.h"
#include "support/numbers.h"
#include "support/text.h"

namespace twofold {
namespace {

Assessment assessEscapes(const OutcomeCounts& counts, double limit) {
  const std::optional<Rate> rate = counts.rateOf(Outcome::SilentCorruption);
  if (!rate) return {false, "no fault was activated, so no rate of silent corruption is known"};
  const uint64_t escapes = counts[Outcome::SilentCorruption];
  const bool isMet = rate->high <= limit;
  // It is rounded up, or a bound just above the limit would read as the limit itself.
  const double step = std::pow(10, std::floor(std::log10(rate->high)) - 2);
  std::string text =
      formatted("the rate of silent corruption is at most {:.6g}%, and the limit is {:.6g}%",
                100 * std::ceil(rate->high / step) * step, 100 * limit);
  if (!isMet && rate->value < limit) {
    const uint64_t needed = trialsNeeded(limit, escapes);
    const double trials =
        std::ceil(static_cast<double>(needed) * static_cast<double>(counts.total()) /
                  static_cast<double>(counts.activated()));
    text += formatted("; it takes {} activated faults{} to show that, or about {:.0f} trials",
                      withThousands(needed), escapes > 0 ? " with no further escape" : "", trials);
  }
  return {isMet, text};
}

Assessment assessTime(std::optional<double> longest, double limit) {
  if (!longest) return {false, "no time to a verdict was measured"};
  return {*longest <= limit, formatted("the longest time to a verdict was {}, and the limit is {}",
                                       describeSeconds(*longest), describeSeconds(limit))};
}

std::string bundleHashOf(const Origin& origin) { return origin.bundle ? origin.bundle->hash : ""; }

bool hasMeasured(const CampaignRecord& campaign, const RunOutcome& run,
                 const KernelRecord& kernel) {
  const std::string bundle =
      campaign.sittings.empty() ? "" : bundleHashOf(campaign.sittings.front().origin);
  if (bundle != bundleHashOf(run.origin) || campaign.identity.placement != run.placement)
    return false;
  if (!campaign.kernels.empty() && std::ranges::count(campaign.kernels, kernel.name) == 0)
    return false;
  const auto other =
      std::ranges::find(campaign.underOtherSchemes, kernel.name, &KernelRecord::name);
  const std::string& scheme =
      other != campaign.underOtherSchemes.end() ? other->scheme : campaign.identity.scheme;
  // A kernel that runs unchanged is listed under one scheme, whichever was asked for.
  return kernel.route == "unchanged" ? schemeNameIn(scheme) != "none"
                                     : schemeNameIn(scheme) == schemeNameIn(kernel.scheme);
}

}  // namespace

uint64_t trialsNeeded(double rate, uint64_t escapes) {
  constexpr uint64_t kMost = uint64_t{1} << 60;
  uint64_t tooFew = escapes;
  uint64_t enough = kMost;
  while (enough - tooFew > 1) {
    const uint64_t middle = tooFew + (enough - tooFew) / 2;
    (wilsonRate(escapes, middle).value_or(Rate{}).high <= rate ? enough : tooFew) = middle;
  }
  return enough;
}

std::vector<Assessment> assess(const CampaignRecord& record) {
  const Criteria& criteria = record.criteria;
  std::vector<Assessment> all;
  if (criteria.isEmpty()) return all;
  if (criteria.maxEscapes)
    all.push_back(assessEscapes(OutcomeCounts(record.trials), *criteria.maxEscapes));
  if (criteria.verdictSeconds) {
    std::optional<double> longest = longestTimeToVerdict(record.trials);
    if (longest) longest = std::max(longest, record.faultFreeVerdictSeconds);
    all.push_back(assessTime(longest, *criteria.verdictSeconds));
    if (longest && !record.faultFreeVerdictSeconds)
      all.back().text += "; trials take a verdict at once, so judge the record of a run too";
    if (longest && longest == record.faultFreeVerdictSeconds)
      all.back().text += "; that was in the run without the injector";
  }
  if (!isComplete(record)) all.push_back({false, "the campaign is incomplete"});
  const auto unmeasured = std::ranges::find(record.notInjected, "", &KernelRecord::acceptedBecause);
  if (unmeasured != record.notInjected.end()) {
    all.push_back({false, formatted("kernel {} got no faults, and --config does not accept it",
                                    shortened(unmeasured->name))});
  }
  const auto bare = std::ranges::find_if(record.underOtherSchemes, [](const KernelRecord& kernel) {
    return kernel.unprotectedReason && kernel.acceptedBecause.empty();
  });
  if (bare != record.underOtherSchemes.end()) {
    all.push_back({false, formatted("kernel {} ran unprotected, and --config does not accept it",
                                    shortened(bare->name))});
  }
  return all;
}

std::optional<double> longestTimeToVerdict(const RunRecord& record) {
  std::optional<double> longest;
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.verdictLatency)
      longest = std::max(longest.value_or(0), kernel.verdictLatency->longestSeconds);
  }
  for (const FaultRecord& fault : record.faults)
    longest = std::max(longest.value_or(0), fault.secondsToVerdict);
  return longest;
}

std::vector<Assessment> assess(const RunOutcome& run, const Criteria& criteria,
                               const std::vector<const CampaignRecord*>& protectedCampaigns) {
  const RunRecord& record = run.record;
  std::vector<Assessment> all;
  if (criteria.verdictSeconds)
    all.push_back(assessTime(longestTimeToVerdict(record), *criteria.verdictSeconds));
  if (record.protectedLaunches == 0) all.push_back({false, "the run has no protected launch"});
  const auto unmeasured = std::ranges::find_if(record.kernels, [&](const KernelRecord& kernel) {
    return !kernel.unprotectedReason &&
           std::ranges::none_of(protectedCampaigns, [&](const CampaignRecord* campaign) {
             return hasMeasured(*campaign, run, kernel);
           });
  });
  if (!protectedCampaigns.empty() && unmeasured != record.kernels.end()) {
    all.push_back({false, formatted("no campaign has kernel {} with this run's scheme, placement "
                                    "and bundle",
                                    shortened(unmeasured->name))});
  }
  if (!std::ranges::all_of(record.faults, &FaultRecord::recovered))
    all.push_back({false, "the run has a fault that was not recovered"});
  if (run.programStatus != 0) all.push_back({false, "the program did not end with status 0"});
  if (!record.gaps.empty()) all.push_back({false, "part of the run was not seen"});
  if (record.unprotectedLaunches > acceptedLaunchesOf(record))
    all.push_back({false, "some launches get no verdict, and --config does not accept them"});
  return all;
}

bool areAllMet(const std::vector<Assessment>& assessments) {
  return std::ranges::all_of(assessments, &Assessment::isMet);
}

std::string summarise(const std::vector<Assessment>& assessments) {
  if (assessments.empty()) return "";
  std::string text;
  for (const Assessment& each : assessments)
    text += messageLine((each.isMet ? "met: " : "NOT met: ") + each.text);
  return text + messageLine(areAllMet(assessments) ? "PASSED" : "FAILED");
}

}  // namespace twofold
