// The parts of sampling that need no device: the budget, and the judging of runs that differ.
#include <numeric>

#include <gmock/gmock.h>

#include "runtime/sampling/budget.h"
#include "runtime/units/inquiry.h"

namespace twofold {
namespace {

using namespace std::chrono_literals;
using Kind = Inquiry::Finding::Kind;
using testing::ElementsAre;

TEST(Budget, SpendsItsShareOfTheTimeAndSavesUpLittle) {
  HostClock::time_point now;
  Budget budget(0.01, now, 1);
  now += 1h;
  double spent = 0;
  for (int step = 0; step < 100'000; ++step) {
    now += 1ms;
    if (!budget.hasCredit(now)) continue;
    budget.charge(300e-6);
    spent += 300e-6;
  }
  EXPECT_NEAR(spent, 1, 0.005);
}

TEST(Budget, AllowsALongSampleOnlyOnceTheRunHasEarnedIt) {
  const HostClock::time_point start;
  const Budget budget(0.01, start, 1);
  EXPECT_FALSE(budget.allows(1, start + 60s));
  EXPECT_TRUE(budget.allows(1, start + 100s));
}

TEST(Budget, DrawsKernelsByTheirTime) {
  Budget budget(0.01, {}, 1);
  for (const double seconds : {5e-6, 200e-6}) {
    constexpr int kDraws = 20'000;
    double launches = 0;
    for (int draw = 0; draw < kDraws; ++draw)
      launches += 1 + static_cast<double>(budget.launchesBeforeDraw(seconds));
    EXPECT_NEAR(launches * seconds / kDraws, 1e-3, 3e-5);
  }
}

// A device of 128 units. A run errs with that chance for each bad unit that it uses.
Inquiry::Finding inquire(const std::set<uint32_t>& bad, double chance, unsigned seed) {
  std::mt19937_64 random(seed);
  ReplicaUnits sides{std::vector<uint32_t>(64), std::vector<uint32_t>(64)};
  std::iota(sides[0].begin(), sides[0].end(), 0);
  std::iota(sides[1].begin(), sides[1].end(), 64);
  const auto onUnits = [&](std::span<const uint32_t> units) {
    const bool errs = std::ranges::any_of(units, [&](uint32_t unit) {
      return bad.contains(unit) && std::bernoulli_distribution(chance)(random);
    });
    return errs ? random() : 7;
  };
  Inquiry inquiry(sides, {[&](size_t side) { return onUnits(sides.at(side)); }, onUnits});
  inquiry.runOnBothSides();
  return inquiry.explain();
}

TEST(Inquiry, NamesBadUnitsOnOneSideOrOnBoth) {
  EXPECT_THAT(inquire({70}, 1, 1).badUnits, ElementsAre(70));
  EXPECT_THAT(inquire({3, 70}, 1, 1).badUnits, ElementsAre(3, 70));
}

TEST(Inquiry, BlamesNoUnitForAKernelThatVariesEverywhere) {
  std::set<uint32_t> all;
  for (uint32_t unit = 0; unit < 128; ++unit) all.insert(unit);
  for (const double chance : {1.0, 0.1, 0.01, 0.002}) {
    for (unsigned seed = 0; seed < 200; ++seed) {
      const Kind kind = inquire(all, chance, seed).kind;
      EXPECT_TRUE(kind == Kind::Nondeterministic || kind == Kind::Deviation)
          << chance << " " << seed;
    }
  }
}

}  // namespace
}  // namespace twofold
