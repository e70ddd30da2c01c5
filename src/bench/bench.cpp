#include "bench/bench.h"

#include <algorithm>
#include <cstdio>

#include <twofold/error.h>

#include "bench/results.h"
#include "bench/suites.h"
#include "runtime/devices.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Suite {
  const char* name;
  std::vector<Result> (*run)(const Arguments&, const DeviceInfo&);
  /// Whether a mean over its cases says anything.
  bool hasMeans;
};

constexpr std::array kSuites{Suite{"diverse", diverseSuite, true},
                             Suite{"setups", setupsSuite, true},
                             Suite{"launch", launchSuite, false}};

}  // namespace

std::vector<std::string> suiteNames() {
  std::vector<std::string> names;
  names.reserve(kSuites.size());
  for (const Suite& suite : kSuites) names.emplace_back(suite.name);
  return names;
}

int run(const Arguments& arguments) {
  const auto* suite = std::ranges::find(kSuites, arguments.suite, &Suite::name);
  if (suite == kSuites.end()) {
    throw UsageError(
        formatted("unknown suite '{}'; choose from {}", arguments.suite, join(suiteNames(), ", ")));
  }
  const DeviceInfo device = openDevice(arguments.device)->info();
  const std::vector<Result> results = suite->run(arguments, device);
  if (results.empty()) {
    throw UsageError(formatted("the suite {} has no case '{}'", suite->name, arguments.onlyCase));
  }
  std::fputs(formatted("Suite {} on {}\n{}", suite->name, printable(device.name),
                       resultsTable(results, suite->hasMeans))
                 .c_str(),
             stdout);
  if (!arguments.json.empty())
    replaceFile(arguments.json, resultsJson(suite->name, device.name, results));
  return 0;
}

}  // namespace twofold::bench
