#include <random>

#include <gmock/gmock.h>

#include "bench/schedule/instances.h"
#include "bench/schedule/optimum.h"
#include "schedule/checker.h"

namespace twofold::test {
namespace {

using namespace schedule;
using namespace std::chrono_literals;
using testing::HasSubstr;

PeriodicStream every(int milliseconds, std::optional<Duration> deadline = {},
                     Duration offset = {}) {
  static int count = 0;
  return {"s" + std::to_string(count++), {milliseconds, 1000}, deadline, offset};
}

/// A batch takes `time` and 10 J, and 1 J for each item.
Gpu gpuFor(std::initializer_list<uint32_t> sizes, Duration time) {
  Gpu gpu;
  for (const uint32_t size : sizes) gpu.batches.push_back({size, {time, 10.0 + size}});
  return gpu;
}

Infeasible refusalOf(const Plan& plan) {
  try {
    checkedSchedule(plan);
  } catch (const Infeasible& refusal) {
    return refusal;
  }
  throw std::logic_error("the plan has a schedule");
}

TEST(Checker, SeesEachKindOfFlaw) {
  const Plan plan{
      {every(10), every(10, 14ms), every(10, 14ms)}, Cpu{2, {6ms, 8}}, gpuFor({2}, 7ms)};
  const Schedule good{
      .hyperperiod = {1, 100},
      .jobs = {{0, 0ms, 6ms, 0ms, 8, {{0, 0}}}, {{}, 1ms, 7ms, 0ms, 12, {{1, 0}, {2, 0}}}},
      .joules = 20};
  EXPECT_EQ(flawIn(plan, good), "");
  const auto flawAfter = [&](const std::function<void(Schedule&)>& change) {
    Schedule changed = good;
    change(changed);
    return flawIn(plan, changed);
  };
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].start = -1ns; }), HasSubstr("before its item"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].start = 4ms + 1ns; }), HasSubstr("missed"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].core = 2; }), HasSubstr("no such core"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].time = 5ms; }), HasSubstr("wrong time"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].slack = 1ms; }), HasSubstr("wrong slack"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[0].joules = 7; }), HasSubstr("wrong energy"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.joules = 19; }), HasSubstr("add up"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[1].items.pop_back(); }), HasSubstr("not served"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[1].items[1] = {1, 0}; }), HasSubstr("twice"));
  EXPECT_THAT(flawAfter([](Schedule& s) { s.jobs[1].items.push_back({0, 0}); }),
              HasSubstr("number of items"));
  // The second job runs into the first of the next cycle.
  const auto shareCore = [](Schedule& s) {
    s.jobs[1].items.pop_back();
    s.jobs.push_back({0, 6ms, 6ms, 0ms, 8, {{2, 0}}});
    s.joules = 28;
  };
  EXPECT_THAT(flawAfter(shareCore), HasSubstr("overlap"));
}

TEST(Planner, BatchesOnlyWhereThatSavesEnergy) {
  Plan plan{{every(10), every(10)}, Cpu{2, {5ms, 5}}, gpuFor({1, 2, 3}, 2ms)};
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 5 + 5);
  plan.streams.push_back(every(10));
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 13);
}

TEST(Planner, PrefersTwoMiddlingBatchesToALargeAndASmallOne) {
  Plan plan{std::vector{every(10), every(10), every(10), every(10)}};
  plan.gpu = Gpu{{{1, {1ms, 10}}, {2, {1ms, 11}}, {3, {1ms, 14}}}};
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 11 + 11);
}

TEST(Planner, LetsAnUrgentItemOvertake) {
  // In the order of arrival, the first would make the second late.
  Plan plan{{every(20), every(20, 5ms, 1ms)}, Cpu{1, {5ms, 1}}};
  EXPECT_EQ(checkedSchedule(plan).jobs.front().items.front().stream, 1);
  plan = {plan.streams, {}, gpuFor({1}, 5ms)};
  EXPECT_EQ(checkedSchedule(plan).jobs.front().items.front().stream, 1);
}

TEST(Planner, ExtendsTheCycleWhileThatHelps) {
  Plan plan{{every(10, 35ms)}, {}, gpuFor({1, 2, 3, 4, 5, 6}, 5ms)};
  const Schedule schedule = checkedSchedule(plan);
  EXPECT_EQ(schedule.hyperperiods, 4);
  EXPECT_DOUBLE_EQ(schedule.joules, 14);
  plan.mostHyperperiods = 3;
  EXPECT_EQ(checkedSchedule(plan).hyperperiods, 3);
  plan.streams = {every(10, 14ms)};
  EXPECT_EQ(checkedSchedule(plan).hyperperiods, 1);
}

TEST(Planner, ExtendsACycleThatIsTooShortForAnySchedule) {
  EXPECT_EQ(checkedSchedule({{every(10, 35ms)}, {}, gpuFor({1, 2}, 15ms)}).hyperperiods, 2);
}

TEST(Planner, BatchesAcrossTheEndOfTheHyperperiod) {
  const Plan plan{{every(10, 3ms), every(10, 5ms, 8ms)}, {}, gpuFor({1, 2}, 3ms)};
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 12);
}

TEST(Planner, PassesLongJobsRoundTheCores) {
  const Schedule schedule = checkedSchedule({{every(10, 25ms)}, Cpu{3, {25ms, 1}}});
  EXPECT_EQ(schedule.hyperperiods, 1);
  EXPECT_EQ(schedule.coreShift, 1);
}

TEST(Planner, LeavesTimeForAReexecution) {
  Plan plan{{every(10), every(10)}, Cpu{2, {5ms, 20}}, gpuFor({2}, 6ms)};
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 12);
  plan.reexecution = true;
  EXPECT_DOUBLE_EQ(checkedSchedule(plan).joules, 20 + 20);
}

TEST(Planner, NamesTheItemThatCannotBeServed) {
  const Infeasible tooShort = refusalOf({{every(10), every(20, 3ms, 7ms)}, Cpu{4, {4ms, 1}}});
  EXPECT_EQ(tooShort.item, (Item{1, 0}));
  EXPECT_TRUE(tooShort.proven);
  EXPECT_THAT(tooShort.what(), HasSubstr("arrives at 7 ms and is due at 10 ms"));

  const Infeasible overloaded = refusalOf({{every(10, 1s)}, Cpu{1, {11ms, 1}}});
  EXPECT_TRUE(overloaded.proven);
  EXPECT_THAT(overloaded.what(), HasSubstr("100 items arrive in a second"));

  const Infeasible clash = refusalOf({{every(30, 4ms, 18ms), every(10, 4ms)}, Cpu{1, {4ms, 1}}});
  EXPECT_EQ(clash.item, (Item{1, 2}));
  EXPECT_FALSE(clash.proven);
}

TEST(Planner, RefusesABadPlanFromTheLibrary) {
  const auto refusal = [](const std::string& text) {
    return testing::ThrowsMessage<UsageError>(HasSubstr(text));
  };
  const Cpu cpu{1, {1ms, 1}};
  EXPECT_THAT([&] { findSchedule({{every(10), every(0)}, cpu}); }, refusal("stream[1].period"));
  EXPECT_THAT([&] { findSchedule({{{"a", {1, 0}}}, cpu}); }, refusal("stream[0].period"));
  EXPECT_THAT([&] { findSchedule({{every(10)}, Cpu{1, {1ms, NAN}}}); }, refusal("cpu.energy"));
  // No two of them pass the limit, and 1 ms adds nothing.
  const Plan primes{{every(29), every(31), every(1), every(37)}, cpu};
  EXPECT_THAT([&] { findSchedule(primes); },
              testing::ThrowsMessage<UsageError>(testing::MatchesRegex(
                  "[^(]*\\([^(]* 29 ms[^(]*\\([^(]* 31 ms[^(]*\\([^(]* 37 ms[^(]*")));
}

TEST(Planner, IsWithinTwoPercentOfTheOptimum) {
  for (size_t family = 0; family < bench::kFamilyNames.size(); ++family) {
    for (const uint32_t seed : {2, 4, 5, 7}) {
      const Plan plan = bench::smallPlan(static_cast<bench::Family>(family), seed);
      SCOPED_TRACE(toToml(plan));
      const std::optional<double> optimum = bench::optimalJoules(plan);
      if (!optimum) {
        EXPECT_THROW(checkedSchedule(plan), Infeasible);
        continue;
      }
      const Schedule schedule = checkedSchedule(plan);
      EXPECT_GE(schedule.joules / schedule.hyperperiods, *optimum - 1e-9);
      EXPECT_LE(schedule.joules / schedule.hyperperiods, 1.02 * *optimum);
    }
  }
}

TEST(Planner, ServesAThousandItems) {
  const Schedule schedule = checkedSchedule(bench::largePlan(0));
  size_t items = 0;
  for (const Job& job : schedule.jobs) items += job.items.size();
  EXPECT_EQ(items, 1000 * schedule.hyperperiods);
}

Plan randomPlan(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
  const auto upTo = [&](Duration limit) { return Duration(1 + below(limit.count())); };
  Plan plan{.reexecution = below(4) == 0, .mostHyperperiods = 1 + below(4)};
  for (uint32_t count = 1 + below(4); count > 0; --count) {
    // None of these periods is a whole number of nanoseconds.
    PeriodicStream stream{std::to_string(count), {1, std::array{15, 30, 45, 90}.at(below(4))}};
    if (below(4) != 0) stream.deadline = 10ms + upTo(90ms);
    if (below(2) != 0) stream.offset = upTo(11ms);
    plan.streams.push_back(stream);
  }
  if (below(4) != 0) plan.cpu = Cpu{1 + below(3), {upTo(30ms)}, 2};
  if (plan.cpu && below(4) == 0) return plan;
  plan.gpu = Gpu{.watts = 3};
  for (uint32_t size = 1 + below(2); size < 8; size += 1 + below(3))
    plan.gpu->batches.push_back({size, {upTo(12ms) + size * 1ms}});
  return plan;
}

TEST(Planner, RandomPlansGetSoundSchedules) {
  int feasible = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const Plan plan = randomPlan(seed);
    try {
      checkedSchedule(plan);
      ++feasible;
    } catch (const Infeasible& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr("'" + plan.streams.at(refusal.item.stream).name + "'"));
    }
  }
  EXPECT_GT(feasible, 200);
}

}  // namespace
}  // namespace twofold::test
