// Optical flow between two frames, tiled for the cache and checked against plain launches.
#include <cstdio>

#include <CLI/CLI.hpp>

#include "flow/image_files.h"
#include "flow/views.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::flow {
namespace {

struct Arguments {
  std::string first;
  std::string second;
  uint32_t scale = 1;
  Parameters parameters;
  std::string device;
  TilingOptions tiling;
  std::string savedPlan;
  std::string loadedPlan;
  std::string picture;
};

void declare(CLI::App& app, Arguments& arguments) {
  app.option_defaults()->always_capture_default();
  app.add_option("first", arguments.first, "A frame, as PNG or JPEG")->required();
  app.add_option("second", arguments.second, "The next frame")->required();
  const auto addCount = [&](const char* name, uint32_t& value, int most, const char* help) {
    app.add_option(name, value, help)->check(CLI::Range(1, most));
  };
  addCount("--scale", arguments.scale, 64, "Enlarge both frames by this factor");
  addCount("--levels", arguments.parameters.levels, 10, "Of the pyramid");
  addCount("--warps", arguments.parameters.warps, 10, "On each level");
  addCount("--iterations", arguments.parameters.iterations, 1000, "After each warp");
  app.add_option("--device", arguments.device,
                 "A number or a part of a name from 'twofold devices'");
  CLI::Option* load =
      app.add_option("--load-plan", arguments.loadedPlan, "Use a saved plan instead of tracing");
  app.add_option("--save-plan", arguments.savedPlan, "Write the plan to this file");
  app.add_option("--cache", arguments.tiling.cacheBytes,
                 "Its size, such as 8MB; default the driver's")
      ->transform(CLI::AsSizeValue(true))
      ->excludes(load);
  app.add_flag_callback(
         "--keep-all", [&] { arguments.tiling.measure = false; },
         "Keep every cluster, without timing it")
      ->excludes(load);
  app.add_option("-o,--picture", arguments.picture, "Draw the flow into this PNG file");
}

void print(const std::string& text) { std::fputs(text.c_str(), stdout); }

template <class Work>
double millisecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void plan(LaunchSequence& sequence, const Arguments& arguments) {
  if (!arguments.loadedPlan.empty()) {
    sequence.loadPlan(arguments.loadedPlan);
  } else {
    TilingReport report;
    const double time = millisecondsOf([&] { report = sequence.tile(arguments.tiling); });
    print(toTables(report) + formatted("{} and the plan took {:.1f} s\n",
                                       counted(report.traces, "trace", "traces"), time / 1000));
  }
  if (!arguments.savedPlan.empty()) sequence.savePlan(arguments.savedPlan);
}

int findFlow(const Arguments& arguments) {
  checkOutputs({{"--save-plan", arguments.savedPlan, FileKind::TilingPlan},
                {"--picture", arguments.picture, FileKind::Picture}},
               {arguments.first, arguments.second, arguments.loadedPlan});
  const Image first = readImage(arguments.first, arguments.scale);
  const Image second = readImage(arguments.second, arguments.scale);
  if (first.width != second.width || first.height != second.height) {
    throw UsageError(formatted("{} makes a frame of {} x {}, but {} one of {} x {}",
                               arguments.first, first.width, first.height, arguments.second,
                               second.width, second.height));
  }
  Session session({.scheme = Scheme::None}, arguments.device);
  const OpticalFlow flow(session, first, second, arguments.parameters);
  print(formatted("{} x {} pixels on {}\n", first.width, first.height, session.deviceName()));
  // First, so that clusters are timed on real data.
  flow.launch();
  const Field plain = flow.takeResult();
  LaunchSequence sequence = flow.sequence();
  plan(sequence, arguments);

  sequence.run();
  const Field tiled = flow.takeResult();
  if (!bitIdentical(tiled, plain)) {
    printMessage("the tiled flow differs from that of plain launches");
    return 1;
  }
  print(formatted("{} launches ran as {}, with bit-identical results\n", sequence.launches(),
                  sequence.subLaunches()));
  if (!arguments.picture.empty()) writeOutput(arguments.picture, toPng(tiled));
  return 0;
}

}  // namespace
}  // namespace twofold::flow

int main(int count, char** words) try {
  CLI::App app("Horn-Schunck optical flow, tiled for the cache and checked against plain launches");
  twofold::flow::Arguments arguments;
  twofold::flow::declare(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  }
  return twofold::flow::findFlow(arguments);
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return 125;
}
