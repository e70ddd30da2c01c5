#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>
#include <span>
#include <thread>

#include <twofold/error.h>

#include "bench/frameworks/workload_pair.h"
#include "bench/frameworks/workloads.h"
#include "bench/suites.h"
#include "report/table.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Row : WorkloadComparison {
  Workload workload;

  bool hasSameResult() const { return without.ending.digest == with.ending.digest; }
};

std::string describeTime(const Result& steps) {
  return formatted("{:.3f} ~{:2.0f}%", steps.medianMs, 100 * steps.spread);
}

std::string timeTable(const std::vector<Row>& rows) {
  std::vector<TableRow> table{
      {"case", "unprotected (ms)", "protected (ms)", "ratio", "verdict", "GPU time", "result"}};
  double logarithms = 0;
  ptrdiff_t filling = 0;
  for (const Row& row : rows) {
    // Rounded down, so that 100% means all.
    const std::string share =
        row.protectedShare ? formatted("{:.1f}%", std::floor(1000 * *row.protectedShare) / 10)
                           : "-";
    table.push_back({row.workload.name, describeTime(row.without.steps),
                     describeTime(row.with.steps), formatted("{:.2f}x", row.with.steps.ratio),
                     row.verdict, share, row.hasSameResult() ? "same" : "differs"});
    if (!row.workload.fillsGpu) continue;
    logarithms += std::log(row.with.steps.ratio);
    ++filling;
  }
  std::string text = formatTable(table, "lrrrlrl") +
                     "Medians of whole steps; ~ is the distance between the quartiles. GPU time is "
                     "the protected share.\n";
  if (filling == std::ranges::count(kWorkloads, true, &Workload::fillsGpu)) {
    text += formatted("Geometric mean of the {} models that fill the GPU: {:.2f}x\n", filling,
                      std::exp(logarithms / static_cast<double>(filling)));
  }
  return text;
}

std::string memoryTable(const std::vector<Row>& rows) {
  constexpr int64_t kMiB = 1 << 20;
  std::vector<TableRow> table{{"device memory (MiB)", "unprotected", "protected", "twice + 256"}};
  for (const Row& row : rows) {
    const int64_t bar = 2 * row.without.deviceBytes + 256 * kMiB;
    table.push_back({row.workload.name, std::to_string(row.without.deviceBytes / kMiB),
                     std::to_string(row.with.deviceBytes / kMiB), std::to_string(bar / kMiB),
                     row.with.deviceBytes > bar ? "over" : ""});
  }
  return formatTable(table, "lrrrl");
}

std::vector<Result> resultsOf(const std::vector<Row>& rows) {
  std::vector<Result> results;
  for (const Row& row : rows) {
    for (const ProcessFigures* process : {&row.without, &row.with}) {
      Result& result = results.emplace_back(process->steps);
      result.figures = {{"device_bytes", process->deviceBytes},
                        {"reserved_bytes", process->ending.reservedBytes}};
      result.findings.emplace_back("fills_gpu", row.workload.fillsGpu);
    }
    Result& result = results.back();
    result.findings.emplace_back("verdict", row.verdict);
    result.findings.emplace_back("same_result", row.hasSameResult());
    if (row.protectedShare) result.figures.emplace_back("protected_share", *row.protectedShare);
  }
  return results;
}

}  // namespace

std::vector<Result> frameworksSuite(const Arguments& arguments, const DeviceInfo& device) {
  const std::vector<Workload> chosen = chosenWorkloads(arguments);
  if (chosen.empty()) return {};

  const WorkloadScript script(device);
  WorkloadProcess observer("the observer of device memory", script.commandFor(kWorkloads.front()));

  // Imports take longer than the timing, so a batch of workloads does them at once. Nothing is
  // timed meanwhile, because a busy host slows the models that are bound by launches.
  const size_t batchSize = std::max(1U, std::thread::hardware_concurrency());
  std::vector<Row> rows;
  std::vector<std::string> failures;
  for (size_t first = 0; first < chosen.size(); first += batchSize) {
    const auto batch = std::span(chosen).subspan(first, std::min(batchSize, chosen.size() - first));
    std::deque<WorkloadPair> pairs;
    const double importing = millisecondsOf([&] {
      for (const Workload& workload : batch)
        pairs.emplace_back(workload, script.commandFor(workload));
      observer.awaitImports();
      for (WorkloadPair& pair : pairs) pair.awaitImports();
    });
    printDetail(formatted("the imports took {:.1f} s", importing / 1e3));
    for (const Workload& workload : batch) {
      // The other workloads are still worth timing.
      try {
        const double took = millisecondsOf(
            [&] { rows.push_back({pairs.front().compare(observer, arguments.quick), workload}); });
        printDetail(formatted("{}: {:.3f}x, after {:.1f} s", workload.name,
                              rows.back().with.steps.ratio, took / 1e3));
      } catch (const Error& error) {
        failures.emplace_back(error.what());
      }
      pairs.pop_front();
    }
  }

  if (!rows.empty()) {
    std::fputs(formatted("Suite frameworks on {}\n{}{}", printable(device.name), timeTable(rows),
                         memoryTable(rows))
                   .c_str(),
               stdout);
  }
  if (!failures.empty()) throw Error(join(failures, "; "));
  return resultsOf(rows);
}

}  // namespace twofold::bench
