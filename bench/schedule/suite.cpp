#include <algorithm>
#include <cmath>
#include <cstdio>

#include "bench/schedule/instances.h"
#include "bench/schedule/optimum.h"
#include "bench/suites.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

constexpr const char* kLargeCase = "1000-items";

std::optional<double> plannedJoules(const schedule::Plan& plan) {
  try {
    const schedule::Schedule found = findSchedule(plan);
    return found.joules / found.hyperperiods;
  } catch (const schedule::Infeasible&) {
    return std::nullopt;
  }
}

// The heuristic's ratio is that of its worst plan. It is infinite if it misses a schedule.
std::vector<Result> compareWithOptimum(Family family, uint32_t plans, std::vector<TableRow>& rows) {
  const std::string name = kFamilyNames.at(static_cast<size_t>(family));
  std::vector<double> solving;
  std::vector<double> planning;
  std::vector<double> ratios;
  for (uint32_t seed = 0; seed < plans; ++seed) {
    const schedule::Plan plan = smallPlan(family, seed);
    std::optional<double> optimum;
    std::optional<double> planned;
    solving.push_back(millisecondsOf([&] { optimum = optimalJoules(plan); }));
    planning.push_back(millisecondsOf([&] { planned = plannedJoules(plan); }));
    if (planned && !(optimum && *planned > *optimum - 1e-9))
      throw Error(formatted("plan {} of {} has a schedule that beats the optimum", seed, name));
    if (optimum) ratios.push_back(planned.value_or(INFINITY) / *optimum);
  }
  if (ratios.empty()) throw Error(formatted("no plan of {} has a schedule", name));
  const Result ilp = summariseSamples(name, "ilp", solving, nullptr);
  Result heuristic = summariseSamples(name, "heuristic", planning, nullptr);
  heuristic.ratio = std::ranges::max(ratios);
  const auto optimal = std::ranges::count_if(ratios, [](double ratio) { return ratio < 1 + 1e-9; });
  rows.push_back({name, std::to_string(plans), std::to_string(ratios.size()),
                  std::to_string(optimal), formatted("{:.4f}", heuristic.ratio),
                  formatted("{:.1f}", ilp.medianMs), formatted("{:.1f}", heuristic.medianMs)});
  return {ilp, heuristic};
}

Result timeLargePlans(uint32_t plans) {
  std::vector<double> times;
  for (uint32_t seed = 0; seed < plans; ++seed) {
    const schedule::Plan plan = largePlan(seed);
    times.push_back(millisecondsOf([&] { findSchedule(plan); }));
  }
  const Result result = summariseSamples(kLargeCase, "planning", times, nullptr);
  std::fputs(
      formatted("{}: {} planned in {:.0f} ms in the median, and {:.0f} ms at most.\n", kLargeCase,
                counted(plans, "plan", "plans"), result.medianMs, std::ranges::max(times))
          .c_str(),
      stdout);
  return result;
}

}  // namespace

std::vector<Result> scheduleSuite(const Arguments& arguments, const DeviceInfo& /*device*/) {
  const auto chosen = [&](const char* name) {
    return arguments.onlyCase.empty() || arguments.onlyCase == name;
  };
  std::vector<Result> results;
  std::vector<TableRow> rows{
      {"case", "plans", "feasible", "at the optimum", "worst ratio", "ilp (ms)", "heuristic (ms)"}};
  for (size_t family = 0; family < kFamilyNames.size(); ++family) {
    if (!chosen(kFamilyNames.at(family))) continue;
    std::ranges::move(
        compareWithOptimum(static_cast<Family>(family), arguments.quick ? 2 : 25, rows),
        std::back_inserter(results));
  }
  if (!results.empty()) {
    std::fputs(formatted("The heuristic's energy over the optimum; times are medians.\n{}",
                         formatTable(rows, "lrrrrrr"))
                   .c_str(),
               stdout);
  }
  if (chosen(kLargeCase)) results.push_back(timeLargePlans(arguments.quick ? 1 : 9));
  return results;
}

}  // namespace twofold::bench
