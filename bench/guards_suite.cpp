#include <cstdio>

#include "bench/suites.h"
#include "kmeans/reference.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

using namespace kmeans;

constexpr const char* kCase = "k-means";
// The shape of Rodinia's kdd_cup, and its usual number of clusters.
constexpr size_t kFeatures = 34;
constexpr uint32_t kClusters = 5;

struct Variant {
  const char* name;
  GuardChoice choice;
};

constexpr std::array kVariants{Variant{"unguarded", {GuardPlacement::None}},
                               Variant{"gpu-only", {GuardPlacement::GpuOnly}},
                               Variant{"cooperative", {GuardPlacement::Cooperative}},
                               Variant{"cooperative-five", {.set = GuardSet::Five}}};

struct Observed {
  double setUpMs = 0;
  GuardCosts costs;
};

std::string costTable(const std::vector<Result>& results, const std::vector<Observed>& observed,
                      const GuardCosts& own) {
  std::vector<TableRow> rows{
      {"variant", "ratio", "bytes to device", "bytes to host", "baseline bytes", "set-up (ms)"}};
  for (size_t index = 0; index < results.size(); ++index) {
    const auto& [setUpMs, costs] = observed[index];
    rows.push_back({results[index].variant, formatted("{:.3f}", results[index].ratio),
                    std::to_string(own.toDevice + costs.toDevice),
                    std::to_string(own.toHost + costs.toHost), std::to_string(costs.baselines),
                    formatted("{:.2f}", setUpMs)});
  }
  return formatTable(rows, "lrrrrr");
}

}  // namespace

std::vector<Result> guardsSuite(const Arguments& arguments, const DeviceInfo& device) {
  if (!arguments.onlyCase.empty() && arguments.onlyCase != kCase) return {};
  const Points points = generatePoints(arguments.quick ? 600 : 1 << 20, kFeatures, kClusters, 1);
  const Stopping stopping{.mostIterations = arguments.quick ? 2U : 100U, .whenStable = false};
  // One set of buffers for all, so that where they lie favours none.
  Session session({.scheme = Scheme::None}, arguments.device);
  KMeans kmeans(session, points, kClusters);

  std::optional<Clustering> first;
  std::vector<Observed> observed(kVariants.size());
  std::vector<Contender> contenders;
  for (size_t index = 0; index < kVariants.size(); ++index) {
    const auto measure = [&, index] {
      const auto& [name, choice] = kVariants.at(index);
      std::optional<Guards> guards;
      observed[index].setUpMs = millisecondsOf([&] { guards = kmeans.guard(choice); });
      const GuardCosts setUp = guards->costs();
      // The device has idled for longer in one set-up than in another, and its clock may have sunk.
      kmeans.run(*guards, {.mostIterations = stopping.mostIterations / 10, .whenStable = false});
      const GuardCosts before = guards->costs();
      Clustering result;
      const double milliseconds = millisecondsOf([&] { result = kmeans.run(*guards, stopping); });
      const GuardCosts after = guards->costs();
      observed[index].costs = {setUp.toDevice + after.toDevice - before.toDevice,
                               after.toHost - before.toHost, after.baselines};
      if (!first) first = result;
      if (result.centres != first->centres || result.membership != first->membership)
        throw Error(formatted("k-means gives another result as {}", name));
      return milliseconds;
    };
    contenders.push_back({kVariants.at(index).name, measure});
  }
  const size_t samples = arguments.quick ? 1 : device.isCpu ? 3 : 61;
  const std::vector<Result> results = timeSideBySide(kCase, contenders, samples);

  // A few iterations, since the reference is slow.
  const Stopping few{.mostIterations = 2};
  Guards guards = kmeans.guard({});
  const std::string difference =
      differenceBetween(points, kmeans.run(guards, few), clusterOnHost(points, kClusters, few));
  if (!difference.empty()) throw Error("k-means differs from the CPU's: " + difference);

  std::fputs(
      formatted("{} iterations on {} points, {} bytes, which are checked every {} iterations "
                "and at the end\n{}\n",
                stopping.mostIterations, points.count(), points.values.size() * sizeof(float),
                GuardChoice().spread,
                costTable(results, observed, kmeans.transfers(stopping.mostIterations)))
          .c_str(),
      stdout);
  return results;
}

}  // namespace twofold::bench
