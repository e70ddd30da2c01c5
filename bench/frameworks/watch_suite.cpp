// Samples are rare, so a median of steps would not show them. This compares the means of long
// rounds.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>
#include <future>
#include <numeric>

#include <twofold/error.h>

#include "bench/frameworks/workload_process.h"
#include "bench/frameworks/workloads.h"
#include "bench/suites.h"
#include "launcher/environment.h"
#include "report/sampling.h"
#include "report/table.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Size {
  size_t warmUpSteps;
  /// A watch spends ahead of its budget in its first seconds.
  size_t warmUpRounds;
  /// A watch earns a little after each turn, which shorter rounds would magnify.
  double roundMilliseconds;
  size_t fewestRounds;
  size_t mostRounds;
};
constexpr Size kFull{5, 3, 500, 8, 16};
constexpr Size kQuick{2, 0, 0, 2, 2};
// Twice this is what the suite is to resolve.
constexpr double kWantedError = 0.0015;

double meanOf(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// For each round, the mean time of a step, and that over the unwatched one's.
struct Rounds {
  void add(double time, double unwatchedTime) {
    times.push_back(time);
    ratios.push_back(time / unwatchedTime);
  }

  double standardError() const {
    const double mean = meanOf(ratios);
    double squares = 0;
    for (const double ratio : ratios) squares += (ratio - mean) * (ratio - mean);
    return std::sqrt(squares / static_cast<double>(ratios.size() * (ratios.size() - 1)));
  }

  Result result(const char* name, const std::string& variant) const {
    Result summary = summariseSamples(name, variant, times, nullptr);
    summary.ratio = meanOf(ratios);
    summary.figures = {{"ratio_error", standardError()}};
    return summary;
  }

  std::string ratioText() const {
    return formatted("{:.4f} +-{:.4f}", meanOf(ratios), standardError());
  }

  std::vector<double> times;
  std::vector<double> ratios;
};

struct Watched {
  Watched(const char* name, const std::vector<std::string>& command, double budget)
      : variant(formatted("watched-{}%", 100 * budget)),
        interception({.scheme = Scheme::None, .onMismatch = Policy::Continue},
                     WatchSettings{.budget = budget}),
        process(formatted("{}, {}", name, variant), command, interception.environment()) {}

  std::string variant;
  Interception interception;
  WorkloadProcess process;
  Rounds rounds;
};

Result resultOf(const char* name, Watched& watched, const std::string& digest,
                std::vector<TableRow>& table) {
  const bool isSame = watched.process.end().digest == digest;
  watched.process.awaitExit();
  const RunRecord record = watched.interception.record();
  if (!record.faults.empty())
    throw Error(formatted("{} raised an alarm: {}", name, record.faults.front().description));
  if (!record.gaps.empty()) throw Error(formatted("{} has a gap: {}", name, record.gaps.front()));
  const WorkTotals totals = totalsOf(record);
  const double sampleable = totals.sampleableShare().value_or(0);
  Result result = watched.rounds.result(name, watched.variant);
  result.figures.insert(result.figures.end(), {{"compared_launches", totals.sampling.samples},
                                               {"unexplained", totals.sampling.unexplained},
                                               {"compared_share", totals.comparedShare()},
                                               {"sampleable_share", sampleable}});
  result.findings.emplace_back("same_result", isSame);
  table.push_back(
      {name, watched.variant, watched.rounds.ratioText(), std::to_string(totals.sampling.samples),
       formatted("{:.2f}%", 100 * totals.comparedShare()),
       formatted("{:.0f}%", std::floor(100 * sampleable)), isSame ? "same" : "differs"});
  return result;
}

struct Case {
  Case(const char* workload, const std::vector<std::string>& command)
      : name(workload),
        unwatched(formatted("{} without Twofold", name), command),
        control(formatted("{} as a control", name), command) {
    for (const double budget : {0.01, 0.005}) watches.emplace_back(name, command, budget);
  }

  void awaitImports() {
    unwatched.awaitImports();
    control.awaitImports();
    for (Watched& watched : watches) watched.process.awaitImports();
  }

  const char* name;
  WorkloadProcess unwatched;
  /// Unwatched too. Its ratio shows how much two equal processes differ.
  WorkloadProcess control;
  std::deque<Watched> watches;
};

// Gives the steps of a round.
size_t warmUp(Case& one, const Size& size) {
  std::vector<std::future<void>> builds;
  builds.reserve(1 + one.watches.size());
  builds.push_back(std::async(std::launch::async, &WorkloadProcess::build, &one.control));
  for (Watched& watched : one.watches)
    builds.push_back(std::async(std::launch::async, &WorkloadProcess::build, &watched.process));
  one.unwatched.build();
  for (std::future<void>& build : builds) build.get();
  const double fastest = std::ranges::min(one.unwatched.runSteps(size.warmUpSteps));
  const auto steps = 1 + static_cast<size_t>(size.roundMilliseconds / fastest);
  // All take the same number of steps, so that their last results can be compared.
  const size_t ahead = size.warmUpRounds * steps;
  for (Watched& watched : one.watches) watched.process.runSteps(size.warmUpSteps + ahead);
  one.control.runSteps(size.warmUpSteps + ahead);
  one.unwatched.runSteps(ahead);
  return steps;
}

void measure(Case& one, const Size& size, std::vector<Result>& results,
             std::vector<TableRow>& table) {
  const char* name = one.name;
  WorkloadProcess& unwatched = one.unwatched;
  std::deque<Watched>& watches = one.watches;
  const size_t steps = warmUp(one, size);
  std::vector<double> times;
  Rounds control;
  const auto isResolved = [](const Watched& one) {
    return one.rounds.standardError() <= kWantedError;
  };
  while (times.size() < size.fewestRounds ||
         (times.size() < size.mostRounds && !std::ranges::all_of(watches, isResolved))) {
    times.push_back(meanOf(unwatched.runSteps(steps)));
    for (Watched& watched : watches)
      watched.rounds.add(meanOf(watched.process.runSteps(steps)), times.back());
    control.add(meanOf(one.control.runSteps(steps)), times.back());
  }
  const std::string digest = unwatched.end().digest;
  unwatched.awaitExit();
  results.push_back(summariseSamples(name, "unwatched", times, nullptr));
  for (Watched& watched : watches) results.push_back(resultOf(name, watched, digest, table));
  const bool isSame = one.control.end().digest == digest;
  one.control.awaitExit();
  results.push_back(control.result(name, "control"));
  results.back().findings.emplace_back("same_result", isSame);
  table.push_back({name, "control", control.ratioText(), "", "", "", isSame ? "same" : "differs"});
}

}  // namespace

std::vector<Result> watchSuite(const Arguments& arguments, const DeviceInfo& device) {
  const WorkloadScript script(device);
  std::vector<Result> results;
  std::vector<TableRow> table{
      {"case", "variant", "ratio", "samples", "compared", "can be sampled", "result"}};
  std::vector<std::string> failures;
  // Nothing is timed until all have done their imports.
  std::deque<Case> cases;
  for (const Workload& workload : chosenWorkloads(arguments)) {
    // A watch has no replicas that could share anything.
    if (std::string_view(workload.name) != "weights-shared")
      cases.emplace_back(workload.name, script.commandFor(workload));
  }
  for (Case& one : cases) one.awaitImports();
  for (; !cases.empty(); cases.pop_front()) {
    // The other workloads are still worth timing.
    try {
      const size_t rows = table.size();
      measure(cases.front(), arguments.quick ? kQuick : kFull, results, table);
      for (const TableRow& row : std::span(table).subspan(rows)) printDetail(join(row, "  "));
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (table.size() > 1) {
    std::fputs(formatted("Suite watch on {}\n{}Means of rounds, with their standard errors. Shares "
                         "are of the GPU time.\n",
                         printable(device.name), formatTable(table, "llrrrrl"))
                   .c_str(),
               stdout);
  }
  if (!failures.empty()) throw Error(join(failures, "; "));
  return results;
}

}  // namespace twofold::bench
