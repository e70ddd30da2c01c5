// k-means under guards, and the experiment that measures what they catch.
#include <cstdio>
#include <map>

#include <CLI/CLI.hpp>

#include "kmeans/read_points.h"
#include "kmeans/reference.h"
#include "kmeans/views.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::kmeans {
namespace {

constexpr size_t kGeneratedFeatures = 34;

struct Arguments {
  std::string file;
  ReadOptions reading;
  uint32_t generated = 4096;
  uint32_t clusters = 5;
  Stopping stopping;
  std::string device;
  GuardChoice guards;
  std::string membership;
  uint32_t faults = 0;
  uint32_t seed = 1;
  std::string plot;
  std::string profile;
};

template <class Value>
CLI::Option* addChoice(CLI::App& app, const std::string& name, Value& value,
                       const std::map<std::string, Value>& choices, const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&value, choices](const std::string& given) { value = choices.at(given); }, help)
      ->check(CLI::IsMember(choices));
}

void declare(CLI::App& app, Arguments& arguments) {
  const CLI::Range positive(1, INT32_MAX);
  app.option_defaults()->always_capture_default();
  CLI::Option* file = app.add_option("file", arguments.file, "CSV, or Rodinia's text format");
  app.add_option("--skip", arguments.reading.skippedLines, "Lines at the top to leave out")
      ->check(CLI::Range(0, INT32_MAX));
  addChoice(app, "--decimal", arguments.reading.decimalMark, {{"point", '.'}, {"comma", ','}},
            "The decimal mark");
  addChoice(app, "--ids", arguments.reading.hasIds, {{"yes", true}, {"no", false}},
            "Whether the first column numbers the points");
  app.add_flag("--all-rows", arguments.reading.allArePoints,
               "Take rows that look like a total or a heading of numbers for points");
  app.add_option("--generate", arguments.generated, "Without a file, this many points")
      ->check(positive)
      ->excludes(file);
  app.add_option("-k,--clusters", arguments.clusters, "How many");
  app.add_option("--iterations", arguments.stopping.mostIterations, "At most")->check(positive);
  app.add_option("--device", arguments.device,
                 "A number or a part of a name from 'twofold devices'");
  CLI::Option* faults =
      app.add_option("--faults", arguments.faults,
                     "Run the experiment, with this many for each array and width")
          ->check(CLI::Range(1, 1000000));
  addChoice(app, "--placement", arguments.guards.placement,
            {{"none", GuardPlacement::None},
             {"gpu-only", GuardPlacement::GpuOnly},
             {"cooperative", GuardPlacement::Cooperative}},
            "Where guards verify; default cooperative")
      ->excludes(faults);
  addChoice(app, "--guard", arguments.guards.set,
            {{"two", GuardSet::Two}, {"five", GuardSet::Five}}, "How many arrays; default two")
      ->excludes(faults);
  app.add_option("--spread", arguments.guards.spread, "Iterations for one pass over the points")
      ->check(positive)
      ->excludes(faults);
  app.add_option("--membership", arguments.membership, "Write each point's cluster to this file")
      ->excludes(faults);
  app.add_option("--seed", arguments.seed, "Of the faults")->needs(faults);
  CLI::Option* plot =
      app.add_option("--plot", arguments.plot, "Write the experiment's results as SVG")
          ->needs(faults);
  app.add_option("--profile", arguments.profile,
                 "Instead, let the faults fall anywhere, and write a record for 'twofold report'")
      ->needs(faults)
      ->excludes(plot);
}

void print(const std::string& text) { std::fputs(text.c_str(), stdout); }

Points pointsFor(const Arguments& arguments) {
  if (arguments.file.empty()) return generatePoints(arguments.generated, kGeneratedFeatures, 5, 1);
  constexpr size_t kMostBytes = size_t{4} << 30;
  auto [points, notes] =
      parsePoints(readFile(arguments.file, kMostBytes), arguments.file, arguments.reading);
  for (const std::string& note : notes) printMessage(note);
  return std::move(points);
}

void printCentres(const Points& points, const Clustering& result) {
  const Points centres{points.features, result.centres};
  for (size_t cluster = 0; cluster < centres.count(); ++cluster) {
    print(formatted("cluster {}: {} points at", cluster,
                    std::ranges::count(result.membership, static_cast<int32_t>(cluster))));
    for (const float value : centres[cluster]) print(formatted(" {:.6g}", value));
    print("\n");
  }
}

int cluster(const Arguments& arguments, const Points& points) {
  Session session({.scheme = Scheme::None}, arguments.device);
  KMeans kmeans(session, points, arguments.clusters);
  Guards guards = kmeans.guard(arguments.guards);
  const Clustering result = kmeans.run(guards, arguments.stopping);
  print(formatted("{} points of {} features, {} iterations on {}\n", points.count(),
                  points.features, result.iterations, session.deviceName()));
  printCentres(points, result);
  const GuardCosts own = kmeans.transfers(result.iterations);
  const GuardCosts added = guards.costs();
  print(formatted("bytes to the device: {} + {} for guards; to the host: {} + {}; baselines: {}\n",
                  own.toDevice, added.toDevice, own.toHost, added.toHost, added.baselines));

  const std::string difference = differenceBetween(
      points, result, clusterOnHost(points, arguments.clusters, arguments.stopping));
  if (!difference.empty()) {
    printMessage("the result differs from the CPU's: " + difference);
    return 1;
  }
  print("the result agrees with the CPU's\n");
  if (arguments.membership.empty()) return 0;
  std::string lines;
  for (const int32_t member : result.membership) lines += formatted("{}\n", member);
  writeOutput(arguments.membership, lines);
  return 0;
}

int experiment(const Arguments& arguments, const Points& points,
               const std::vector<std::string>& command) {
  const Experiment experiment{&points,          arguments.clusters, arguments.stopping,
                              arguments.device, arguments.faults,   arguments.seed};
  if (!arguments.profile.empty()) {
    writeOutput(arguments.profile, profileRecord(experiment, command));
    return 0;
  }
  const std::vector<Cell> cells = runExperiment(experiment);
  print(toTables(cells));
  if (!arguments.plot.empty()) writeOutput(arguments.plot, toSvg(cells));
  return 0;
}

int run(int count, char** words) {
  CLI::App app("k-means under Twofold's guards, checked against the CPU");
  Arguments arguments;
  declare(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  }
  checkOutputs({{"--membership", arguments.membership, FileKind::Membership},
                {"--plot", arguments.plot, FileKind::Chart},
                {"--profile", arguments.profile, FileKind::CampaignRecord}},
               {arguments.file});
  const Points points = pointsFor(arguments);
  return arguments.faults == 0 ? cluster(arguments, points)
                               : experiment(arguments, points, {words, words + count});
}

}  // namespace
}  // namespace twofold::kmeans

int main(int count, char** words) try {
  return twofold::kmeans::run(count, words);
} catch (const twofold::FaultDetected& alarm) {
  twofold::printMessage(alarm.what());
  return 86;
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return 125;
}
