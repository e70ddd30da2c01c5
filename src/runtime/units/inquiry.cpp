#include "runtime/units/inquiry.h"

#include <algorithm>
#include <chrono>

namespace twofold {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Inquiry::Finding::Kind;

// So many deviations on one side, and none on the other, are no chance.
constexpr size_t kConclusive = 10;
constexpr int kRepeats = 4;
constexpr size_t kMostBadUnits = 4;
constexpr std::chrono::seconds kTimeForEachStep{2};

}  // namespace

void Inquiry::runOnBothSides() {
  runOn(0);
  runOn(1);
}

void Inquiry::forgetRuns() {
  ofSide_ = {};
  ofUnit_.clear();
  dependsOnPlacement_ = {};
}

bool Inquiry::deviates(std::span<const uint32_t> units, uint64_t right, int runs) const {
  while (runs != 0 && runs_.onUnits(units).value_or(right) == right) --runs;
  return runs != 0;
}

void Inquiry::narrowDown(std::span<const uint32_t> units, uint64_t right) {
  if (units.size() == 1) {
    if (const std::optional<uint64_t> hash = runs_.onUnits(units)) ofUnit_[units[0]] = *hash;
    return;
  }
  const size_t half = units.size() / 2;
  for (const std::span<const uint32_t> part : {units.first(half), units.subspan(half)}) {
    if (part.size() == 1 || deviates(part, right, kRepeats)) narrowDown(part, right);
  }
}

// One unit of a hundred takes a hundred times as long, so a long launch is tried on halves first.
void Inquiry::runOnEachUnit() {
  const Clock::time_point enough = Clock::now() + kTimeForEachStep;
  for (size_t side = 0; side < 2; ++side) {
    std::vector<uint32_t> untried;
    for (const uint32_t& unit : sides_.at(side)) {
      if (ofUnit_.contains(unit)) continue;
      Clock::now() < enough ? narrowDown({&unit, 1}, 0) : untried.push_back(unit);
    }
    if (!untried.empty()) narrowDown(untried, resultOn(isSteady(1 - side) ? 1 - side : side));
  }
}

bool Inquiry::isSteady(size_t side) const { return resultOn(side) == *ofSide_.at(side).rbegin(); }

// Each of its runs gave the same, on whichever of its units.
bool Inquiry::isInvariant(size_t side) const {
  return isSteady(side) && std::ranges::all_of(sides_.at(side), [&](uint32_t unit) {
           return !ofUnit_.contains(unit) || ofUnit_.at(unit) == resultOn(side);
         });
}

bool Inquiry::allAgree() const {
  return isInvariant(0) && isInvariant(1) && resultOn(0) == resultOn(1);
}

// How often the side gave something else than the other's first result.
size_t Inquiry::deviationsOf(size_t side) const {
  return ofSide_.at(side).size() - ofSide_.at(side).count(resultOn(1 - side));
}

// Other numbers of units make the blocks run in other orders.
bool Inquiry::dependsOnPlacement(size_t side) {
  std::optional<bool>& known = dependsOnPlacement_.at(side);
  if (known) return *known;
  const std::span units(sides_.at(side));
  size_t count = 2;
  while (count < units.size() && !deviates(units.first(count), resultOn(side), 1))
    count += count / 2;
  return known.emplace(count < units.size());
}

std::vector<uint32_t> Inquiry::unitsThatKeepErring(std::span<const uint32_t> units,
                                                   uint64_t right) const {
  std::vector<uint32_t> bad;
  for (const uint32_t& unit : units) {
    if (ofUnit_.contains(unit) && ofUnit_.at(unit) != right &&
        deviates({&unit, 1}, right, kRepeats))
      bad.push_back(unit);
  }
  return bad;
}

// A nondeterministic kernel gives itself away within a few runs, which keeps this cheap for it.
std::optional<Inquiry::Finding> Inquiry::findBadUnitsOnBothSides() {
  constexpr size_t kGroups = 8;
  constexpr size_t kMostDeviatingGroups = 3;
  std::vector<uint32_t> all = sides_[0];
  all.insert(all.end(), sides_[1].begin(), sides_[1].end());
  if (all.size() < kGroups) return std::nullopt;
  const auto unitsOf = [&](size_t group) {
    const size_t begin = group * all.size() / kGroups;
    return std::span(all).subspan(begin, (group + 1) * all.size() / kGroups - begin);
  };
  std::multiset<uint64_t> results;
  uint64_t right = 0;
  for (size_t group = 0; group < kGroups; ++group) {
    const std::optional<uint64_t> hash = runs_.onUnits(unitsOf(group));
    if (!hash) return std::nullopt;
    results.insert(*hash);
    if (results.count(*hash) > results.count(right)) right = *hash;
    if (results.size() - results.count(right) > kMostDeviatingGroups) return std::nullopt;
  }
  for (size_t group = 0; group < kGroups; ++group) {
    if (deviates(unitsOf(group), right, kRepeats)) narrowDown(unitsOf(group), right);
  }
  const std::vector<uint32_t> bad = unitsThatKeepErring(all, right);
  std::erase_if(all, [&](uint32_t unit) { return std::ranges::count(bad, unit) != 0; });
  if (bad.empty() || bad.size() > kMostBadUnits || deviates(all, right, 4 * kConclusive))
    return std::nullopt;
  return Finding{Kind::BadUnits, bad};
}

bool Inquiry::showsLeftovers(const Finding& found) const {
  if (!runs_.leaveJunk) return false;
  std::vector<uint32_t> good = sides_.at(found.goodSide);
  std::erase_if(good, [&](uint32_t unit) { return std::ranges::count(found.badUnits, unit) != 0; });
  const auto runAfter = [&](uint32_t junk) {
    runs_.leaveJunk(junk);
    const std::optional<uint64_t> hash = runs_.onUnits(good);
    return hash ? *hash : runs_.onSide(found.goodSide);
  };
  // The junk is lost if another process gets the device in between.
  const auto usualAfter = [&](uint32_t junk) {
    const uint64_t first = runAfter(junk);
    return runAfter(junk) == first ? first : runAfter(junk);
  };
  const uint64_t afterZeros = usualAfter(0);
  return usualAfter(1) != afterZeros || usualAfter(2) != afterZeros;
}

// The few units on which a small kernel has run before hold other leftovers than the rest.
Inquiry::Finding Inquiry::explain() {
  const Finding found = search();
  const bool blames = found.kind == Kind::BadUnits || found.kind == Kind::BadSide;
  return blames && showsLeftovers(found) ? Finding{Kind::Nondeterministic} : found;
}

Inquiry::Finding Inquiry::search() {
  constexpr size_t kMostRuns = 200;
  const Clock::time_point enough = Clock::now() + kTimeForEachStep;
  const auto isOpen = [&](size_t side) {
    return isSteady(1 - side) && deviationsOf(side) < kConclusive;
  };
  for (size_t run = 0; run < kMostRuns && (isSteady(0) || isSteady(1)); ++run) {
    if (run > kConclusive && (Clock::now() > enough || !(isOpen(0) || isOpen(1)))) break;
    runOnBothSides();
  }
  const auto isGood = [&](size_t side) { return isInvariant(side) && !dependsOnPlacement(side); };
  if (isGood(0) || isGood(1)) runOnEachUnit();
  if (!isGood(0) && !isGood(1))
    return findBadUnitsOnBothSides().value_or(Finding{Kind::Nondeterministic});
  const size_t good = isGood(0) ? 0 : 1;
  const std::vector<uint32_t> bad = unitsThatKeepErring(sides_.at(1 - good), resultOn(good));
  if (!bad.empty() && bad.size() <= std::min(kMostBadUnits, sides_.at(good).size() / 2))
    return {Kind::BadUnits, bad, good};
  const bool keepsErring = !bad.empty() || deviationsOf(1 - good) >= kConclusive;
  return {keepsErring ? Kind::BadSide : Kind::Deviation, {}, good};
}

}  // namespace twofold
