#include "report/outcome_counts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace twofold {

std::optional<Rate> wilsonRate(uint64_t hits, uint64_t trials) {
  if (trials == 0) return std::nullopt;
  constexpr double kZ = 1.959963984540054;  // The normal distribution's 97.5% quantile.
  const auto size = static_cast<double>(trials);
  const double share = static_cast<double>(hits) / size;
  const double centre = size * share + kZ * kZ / 2;
  const double radius = kZ * std::sqrt(size * share * (1 - share) + kZ * kZ / 4);
  const double scale = size + kZ * kZ;
  // The ends are exact, which rounding would spoil.
  return Rate{share, hits == 0 ? 0 : (centre - radius) / scale,
              hits == trials ? 1 : (centre + radius) / scale};
}

OutcomeCounts::OutcomeCounts(const std::vector<Trial>& trials) {
  for (const Trial& trial : trials) add(trial);
}

void OutcomeCounts::add(const Trial& trial) {
  ++counts_.at(static_cast<size_t>(trial.outcome));
  recoveredYetWrong_ += trial.isRecoveredYetWrong() ? 1 : 0;
}

uint64_t OutcomeCounts::total() const { return std::reduce(counts_.begin(), counts_.end()); }

std::optional<double> longestTimeToVerdict(const std::vector<Trial>& trials) {
  std::optional<double> longest;
  for (const Trial& trial : trials) longest = std::max(longest, trial.secondsToVerdict);
  return longest;
}

std::vector<OutcomeGroup> outcomesBy(const std::vector<Trial>& trials, std::string Trial::* key) {
  std::map<std::string, OutcomeCounts> counts;
  for (const Trial& trial : trials) {
    if (!(trial.*key).empty()) counts[trial.*key].add(trial);
  }
  std::vector<OutcomeGroup> groups;
  groups.reserve(counts.size());
  for (const auto& [name, ofGroup] : counts) groups.push_back({name, ofGroup});
  const auto weightOf = [](const OutcomeGroup& group) {
    return std::pair(group.counts[Outcome::SilentCorruption], group.counts.total());
  };
  std::ranges::sort(groups, [&](const OutcomeGroup& one, const OutcomeGroup& other) {
    return weightOf(one) != weightOf(other) ? weightOf(one) > weightOf(other)
                                            : one.name < other.name;
  });
  return groups;
}

}  // namespace twofold
