// The parts of sampling that need no device: the budget, and the judging of runs that differ.
#include <numeric>

#include <gmock/gmock.h>

#include "record/journal.h"
#include "runtime/sampling/budget.h"
#include "runtime/units/inquiry.h"

namespace twofold {
namespace {

using namespace std::chrono_literals;
using Kind = Inquiry::Finding::Kind;
using testing::ElementsAre;

// Each step enqueues 60 launches of 1 ms at once, and waits for them. Gives their numbers of
// samples.
std::vector<int> sampleSteps(Budget& budget, HostClock::time_point& now, int steps) {
  std::vector<int> samples(60);
  uint64_t beforeDraw = 0;
  for (int step = 0; step < steps; ++step, now += 60ms) {
    for (int& count : samples) {
      if (beforeDraw-- != 0) continue;
      beforeDraw = budget.launchesBeforeDraw(1e-3);
      if (!budget.takesDraw(1e-3, now)) continue;
      budget.charge(300e-6);
      ++count;
    }
  }
  return samples;
}

// Each burst of steps follows a pause. Gives the number of all their samples.
int sampleBursts(Budget& budget, HostClock::time_point& now, int bursts, HostClock::duration pause,
                 int steps) {
  int samples = 0;
  for (int burst = 0; burst < bursts; ++burst) {
    now += pause;
    const std::vector<int> ofBurst = sampleSteps(budget, now, steps);
    samples += std::reduce(ofBurst.begin(), ofBurst.end());
  }
  return samples;
}

TEST(Budget, SpendsItsShareOfTheTimeAllOverEachStep) {
  HostClock::time_point now;
  Budget budget(0.01, now, 1);
  const std::vector<int> samples = sampleSteps(budget, now, 5000);
  const int first = std::reduce(samples.begin(), samples.begin() + 30);
  const int last = std::reduce(samples.begin() + 30, samples.end());
  EXPECT_NEAR((first + last) * 300e-6, 3, 0.015);
  EXPECT_NEAR(static_cast<double>(first) / last, 1, 0.2);
}

TEST(Budget, EarnsNextToNothingWhileTheJobIsIdle) {
  HostClock::time_point now;
  Budget budget(0.01, now, 1);
  sampleSteps(budget, now, 100);
  EXPECT_NEAR(sampleBursts(budget, now, 100, 1h, 50) * 300e-6, 3, 0.12);
}

TEST(Budget, HoldsForAJobThatWorksInShortBursts) {
  HostClock::time_point now;
  Budget budget(0.01, now, 1);
  EXPECT_NEAR(sampleBursts(budget, now, 1000, 2s, 5) * 300e-6, 3, 0.24);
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
    EXPECT_NEAR(launches * seconds / kDraws, 3e-3, 9e-5);
  }
}

ReplicaUnits sidesOf128() {
  ReplicaUnits sides{std::vector<uint32_t>(64), std::vector<uint32_t>(64)};
  std::iota(sides[0].begin(), sides[0].end(), 0);
  std::iota(sides[1].begin(), sides[1].end(), 64);
  return sides;
}

// A run errs with that chance for each bad unit that it uses.
Inquiry::Finding inquire(const std::set<uint32_t>& bad, double chance, unsigned seed) {
  std::mt19937_64 random(seed);
  const ReplicaUnits sides = sidesOf128();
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

TEST(Timings, ASlowFirstLaunchCountsOnce) {
  Journal journal;
  Journal::Tally tally = journal.tally("kernel", "none", {}, Reason{ReasonCode::NotSampled});
  tally.countLaunch();
  tally.addTiming(10'000'000);
  for (int launch = 0; launch < 1000; ++launch) tally.countLaunch();
  tally.addTiming(2'000, 1000);
  EXPECT_NEAR(journal.read().kernels.at(0).seconds.value_or(0), 0.012, 1e-9);
}

// A small kernel has run on unit 70 before, and left other words there than on the rest.
TEST(Inquiry, TellsLeftoversInSharedMemoryFromABadUnit) {
  for (const bool readsLeftovers : {true, false}) {
    const ReplicaUnits sides = sidesOf128();
    std::vector<uint32_t> leftovers(128);
    leftovers[70] = 9;
    const auto onUnits = [&](std::span<const uint32_t> units) {
      uint64_t hash = 0;
      for (const uint32_t unit : units)
        hash = std::max<uint64_t>(hash, readsLeftovers ? leftovers[unit] : unit == 70);
      return hash;
    };
    Inquiry inquiry(sides, {[&](size_t side) { return onUnits(sides.at(side)); }, onUnits,
                            [&](uint32_t junk) { std::ranges::fill(leftovers, junk); }});
    inquiry.runOnBothSides();
    EXPECT_EQ(inquiry.explain().kind, readsLeftovers ? Kind::Nondeterministic : Kind::BadUnits);
  }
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
