#include <cstdio>

#include <sys/resource.h>

#include "bench/suites.h"
#include "flow/flow.h"
#include "flow/views.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Case {
  const char* name;
  size_t width;
  size_t height;
  /// Where it runs unless it is asked for by name.
  bool onCpu;
};

constexpr std::array kCases{
    Case{"flow-1080p", 1920, 1080, true},
    Case{"flow-4k", 3840, 2160, false},
    Case{"flow-8k", 7680, 4320, false},
};

double peakMebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

std::vector<Result> measure(const Case& each, const Arguments& arguments,
                            const DeviceInfo& device) {
  const size_t shrink = arguments.quick ? 8 : 1;
  const size_t width = each.width / shrink;
  const size_t height = each.height / shrink;
  Session session({.scheme = Scheme::None}, arguments.device);
  const flow::OpticalFlow flow(session, flow::synthesiseFrame(width, height, 0, 0),
                               flow::synthesiseFrame(width, height, 5.5F, -3),
                               {.iterations = arguments.quick ? 4U : 100U});
  flow.launch();
  const flow::Field expected = flow.takeResult();

  LaunchSequence untiled = flow.sequence();
  LaunchSequence tiled = flow.sequence();
  TilingReport report;
  const double planning = millisecondsOf(
      [&] { report = tiled.tile({.cacheBytes = device.cacheBytes / shrink / shrink}); });
  const std::string summary = formatted(
      "{}: {} launches as {}; {} traces and the plan took {:.1f} s; the process has held at most "
      "{:.0f} MiB\n",
      each.name, tiled.launches(), tiled.subLaunches(), report.traces, planning / 1000,
      peakMebibytes());
  std::fputs((summary + flow::toTables(report) + "\n").c_str(), stdout);

  std::vector<Contender> contenders;
  const auto enter = [&](const char* variant, const std::function<void()>& run) {
    run();
    if (!flow::bitIdentical(flow.takeResult(), expected))
      throw Error(formatted("{} gives another flow as {}", each.name, variant));
    contenders.push_back({variant, [&session, run] {
                            return millisecondsPerLaunch(1, run, [&] { session.finish(); });
                          }});
  };
  enter("untiled", [&] { untiled.run(); });
  enter("tiled", [&] { tiled.run(); });
  enter("plain-launches", [&] { flow.launch(); });
  return timeSideBySide(each.name, contenders, arguments.quick ? 3 : device.isCpu ? 7 : 15);
}

}  // namespace

std::vector<Result> tilingSuite(const Arguments& arguments, const DeviceInfo& device) {
  std::vector<Result> results;
  for (const Case& each : kCases) {
    if (arguments.onlyCase.empty() ? each.onCpu == device.isCpu : arguments.onlyCase == each.name)
      std::ranges::move(measure(each, arguments, device), std::back_inserter(results));
  }
  return results;
}

}  // namespace twofold::bench
