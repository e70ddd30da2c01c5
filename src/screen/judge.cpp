#include "screen/judge.h"

#include <algorithm>
#include <set>

namespace twofold::screen {
namespace {

// Units vote, not groups: a bad unit that skips work would run the most groups.
std::optional<uint64_t> majorityOf(std::span<const GroupResult> groups) {
  std::map<uint64_t, std::set<uint32_t>> voters;
  for (const GroupResult& group : groups) {
    if (group.unit) voters[group.digest].insert(*group.unit);
  }
  std::set<uint32_t> everyone;
  for (const auto& [digest, units] : voters) everyone.insert(units.begin(), units.end());
  std::optional<uint64_t> majority;
  for (const auto& [digest, units] : voters) {
    if (units.size() < 2 || 2 * units.size() <= everyone.size()) continue;
    if (majority) return std::nullopt;
    majority = digest;
  }
  return majority;
}

}  // namespace

Judgement judge(std::span<const GroupResult> groups, std::optional<uint64_t> knownAnswer,
                bool blamesUnits) {
  const std::optional<uint64_t> majority = majorityOf(groups);
  if (knownAnswer && majority && *majority != *knownAnswer) return {.unexplained = true};
  const std::optional<uint64_t> right = knownAnswer ? knownAnswer : majority;
  if (!right) {
    return {.unexplained = std::ranges::any_of(groups, [&](const GroupResult& group) {
              return group.digest != groups.front().digest;
            })};
  }
  Judgement judgement;
  for (const GroupResult& group : groups) {
    const bool wrong = group.digest != *right;
    if (group.unit) {
      UnitTally& tally = judgement.units[*group.unit];
      ++tally.groups;
      tally.wrong += wrong && blamesUnits ? 1 : 0;
    }
    if (wrong && !(group.unit && blamesUnits)) judgement.unexplained = true;
  }
  return judgement;
}

}  // namespace twofold::screen
