#include <twofold/error.h>

#include "bench/suites.h"
#include "launcher/environment.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/compiler_client.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct ProbeTimes {
  double perLaunchMs = 0;
  double processMs = 0;
};

ProbeTimes runProbe(const std::string& device, size_t launches, std::optional<Scheme> scheme) {
  SubprocessResult result;
  ProbeTimes times;
  times.processMs = millisecondsOf([&] {
    std::optional<Interception> interception;
    if (scheme) interception.emplace(Options{.scheme = *scheme});
    result = twofold::run(
        {.command = {installedFile("bin/twofold-launch-probe"), std::to_string(launches), device},
         .environment = interception ? interception->environment() : EnvironmentChanges()});
    if (result.status != 0) throw Error("the launch probe failed: " + firstError(result.errors));
    if (scheme && interception->record().protectedLaunches != launches + 1) {
      throw Error(formatted("{} did not protect all of the probe's launches", nameOf(*scheme)));
    }
  });
  times.perLaunchMs = std::stod(result.output);
  return times;
}

}  // namespace

std::vector<Result> launchSuite(const Arguments& arguments, const DeviceInfo& device) {
  if (device.language == Language::Ptx) return countedLaunchSuite(arguments, device);
  // By name, so that a probe that does not see the device fails instead of taking another.
  const std::string choice = arguments.device.empty() ? device.name : arguments.device;
  std::vector<Result> results;
  const auto add = [&](const std::string& name, size_t launches, double ProbeTimes::* time) {
    if (!arguments.onlyCase.empty() && arguments.onlyCase != name) return;
    const auto contender = [&](std::optional<Scheme> scheme) -> Contender {
      return {scheme ? nameOf(*scheme) : "original",
              [&, scheme] { return runProbe(choice, launches, scheme).*time; }};
    };
    const auto timed = timeSideBySide(name,
                                      {contender({}), contender(Scheme::Diverse),
                                       contender(Scheme::DiverseFull), contender(Scheme::Twice)},
                                      arguments.quick ? 1 : 5);
    results.insert(results.end(), timed.begin(), timed.end());
  };
  add("tiny-launch", arguments.quick ? 10 : 10000, &ProbeTimes::perLaunchMs);
  add("start-up", 1, &ProbeTimes::processMs);
  return results;
}

}  // namespace twofold::bench
