// Samples are rare, so a median of steps would not show them. This compares the means of long
// rounds.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>
#include <numeric>

#include <twofold/error.h>

#include "bench/frameworks/workload_process.h"
#include "bench/frameworks/workloads.h"
#include "bench/suites.h"
#include "launcher/environment.h"
#include "report/sampling.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Size {
  size_t warmUpSteps;
  /// A watch saves up credit while the others have their turn, which short rounds would magnify.
  double roundMilliseconds;
  size_t fewestRounds;
  size_t mostRounds;
};
constexpr Size kFull{20, 2000, 4, 24};
constexpr Size kQuick{2, 0, 2, 2};
// Twice this is what the suite is to resolve.
constexpr double kWantedError = 0.0015;

double meanOf(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

struct Watched {
  Watched(const char* name, const std::vector<std::string>& command, double budget)
      : variant(formatted("watched-{}%", 100 * budget)),
        interception({.scheme = Scheme::None, .onMismatch = Policy::Continue},
                     WatchSettings{.budget = budget}),
        process(formatted("{}, {}", name, variant), command, interception.environment()) {}

  double standardError() const {
    const double mean = meanOf(ratios);
    double squares = 0;
    for (const double ratio : ratios) squares += (ratio - mean) * (ratio - mean);
    return std::sqrt(squares / static_cast<double>(ratios.size() * (ratios.size() - 1)));
  }

  std::string variant;
  Interception interception;
  WorkloadProcess process;
  /// For each round, the mean time of a step, and that over the unwatched one's.
  std::vector<double> times;
  std::vector<double> ratios;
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
  Result result = summariseSamples(name, watched.variant, watched.times, nullptr);
  result.ratio = meanOf(watched.ratios);
  result.figures = {{"ratio_error", watched.standardError()},
                    {"compared_launches", totals.sampling.samples},
                    {"unexplained", totals.sampling.unexplained},
                    {"compared_share", totals.comparedShare()},
                    {"sampleable_share", sampleable}};
  result.findings.emplace_back("same_result", isSame);
  table.push_back(
      {name, watched.variant, formatted("{:.4f} +-{:.4f}", result.ratio, watched.standardError()),
       std::to_string(totals.sampling.samples), formatted("{:.2f}%", 100 * totals.comparedShare()),
       formatted("{:.0f}%", std::floor(100 * sampleable)), isSame ? "same" : "differs"});
  return result;
}

void measure(const char* name, const std::vector<std::string>& command, const Size& size,
             std::vector<Result>& results, std::vector<TableRow>& table) {
  WorkloadProcess unwatched(formatted("{} without Twofold", name), command);
  std::deque<Watched> watches;
  for (const double budget : {0.01, 0.005}) watches.emplace_back(name, command, budget);
  const auto warmUp = [&](WorkloadProcess& process) {
    process.awaitImports();
    process.build();
    return std::ranges::min(process.runSteps(size.warmUpSteps));
  };
  for (Watched& watched : watches) warmUp(watched.process);
  const auto steps = 1 + static_cast<size_t>(size.roundMilliseconds / warmUp(unwatched));

  std::vector<double> times;
  const auto isResolved = [](const Watched& one) { return one.standardError() <= kWantedError; };
  while (times.size() < size.fewestRounds ||
         (times.size() < size.mostRounds && !std::ranges::all_of(watches, isResolved))) {
    times.push_back(meanOf(unwatched.runSteps(steps)));
    for (Watched& watched : watches) {
      watched.times.push_back(meanOf(watched.process.runSteps(steps)));
      watched.ratios.push_back(watched.times.back() / times.back());
    }
  }
  const std::string digest = unwatched.end().digest;
  unwatched.awaitExit();
  results.push_back(summariseSamples(name, "unwatched", times, nullptr));
  for (Watched& watched : watches) results.push_back(resultOf(name, watched, digest, table));
}

}  // namespace

std::vector<Result> watchSuite(const Arguments& arguments, const DeviceInfo& device) {
  const WorkloadScript script(device);
  std::vector<Result> results;
  std::vector<TableRow> table{
      {"case", "variant", "ratio", "samples", "compared", "can be sampled", "result"}};
  std::vector<std::string> failures;
  for (const Workload& workload : chosenWorkloads(arguments)) {
    // A watch has no replicas that could share anything.
    if (std::string_view(workload.name) == "weights-shared") continue;
    // The other workloads are still worth timing.
    try {
      measure(workload.name, script.commandFor(workload), arguments.quick ? kQuick : kFull, results,
              table);
    } catch (const UsageError&) {
      throw;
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
