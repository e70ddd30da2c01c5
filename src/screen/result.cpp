#include "screen/result.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace twofold::screen {

std::vector<uint32_t> WorkResult::badUnits() const {
  std::vector<uint32_t> bad;
  for (const auto& [unit, tally] : units) {
    if (tally.wrong != 0) bad.push_back(unit);
  }
  return bad;
}

std::vector<uint32_t> DeviceResult::knownUnits() const {
  // SMs and CPUs count from 0, unless an id shows gaps, as in a container with a few of the cores.
  const bool countsFromZero =
      device.hasUnitIds() && (device.isCpu || device.target.architecture == Architecture::Nvidia) &&
      (seenUnits.empty() || *seenUnits.rbegin() < device.units);
  if (!countsFromZero) return {seenUnits.begin(), seenUnits.end()};
  std::vector<uint32_t> units(device.units);
  std::iota(units.begin(), units.end(), 0);
  return units;
}

size_t DeviceResult::unnamedUnits() const {
  return device.units - std::min<size_t>(device.units, knownUnits().size());
}

std::vector<uint32_t> DeviceResult::untestedUnits(const WorkResult& result) const {
  if (!result.unavailable.empty()) return {};
  std::vector<uint32_t> units = knownUnits();
  std::erase_if(units, [&](uint32_t unit) { return result.units.contains(unit); });
  return units;
}

bool DeviceResult::missedUnits(const WorkResult& result) const {
  return result.unavailable.empty() &&
         (result.units.empty() || unnamedUnits() != 0 || !untestedUnits(result).empty());
}

std::vector<uint32_t> DeviceResult::badUnits() const {
  std::set<uint32_t> bad;
  for (const WorkResult& result : work) {
    for (const uint32_t unit : result.badUnits()) bad.insert(unit);
  }
  return {bad.begin(), bad.end()};
}

Verdict DeviceResult::verdict() const {
  Verdict verdict = work.empty() ? Verdict::Incomplete : Verdict::Pass;
  for (const WorkResult& result : work) {
    if (result.unexplainedRounds != 0 || !result.badUnits().empty()) return Verdict::Fail;
    if (!result.error.empty() || missedUnits(result)) verdict = Verdict::Incomplete;
  }
  return verdict;
}

std::string nameOf(Verdict verdict) {
  return std::array{"pass", "incomplete", "fail"}.at(static_cast<size_t>(verdict));
}

Verdict worstVerdict(const std::vector<DeviceResult>& results) {
  Verdict worst = results.empty() ? Verdict::Incomplete : Verdict::Pass;
  for (const DeviceResult& result : results) worst = std::max(worst, result.verdict());
  return worst;
}

}  // namespace twofold::screen
