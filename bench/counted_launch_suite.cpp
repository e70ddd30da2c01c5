#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sstream>

#include <twofold/error.h>

#include "bench/suites.h"
#include "launcher/environment.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

/// Two batches make a round. A batch fits into the driver's queue, so that the host never waits. It
/// is longer than the interval at which Twofold times a launch, so that each pays its share of
/// that.
struct Size {
  /// Twofold times a kernel's first launches more often.
  uint64_t warmUpRounds;
  uint64_t rounds;
  uint64_t launches;
};
constexpr Size kFull{20, 1001, 512};
constexpr Size kQuick{1, 5, 4};

std::string runProbe(std::vector<std::string> words, const EnvironmentChanges& environment = {}) {
  words.insert(words.begin(), probeFor("counted"));
  const SubprocessResult result = twofold::run({words, environment});
  if (result.status != 0) throw Error("the launch probe failed: " + result.errors);
  return result.output;
}

// The median, and the ranks between which the true one lies at 95% confidence.
void addDifference(Result& result, std::vector<double> microseconds) {
  std::ranges::sort(microseconds);
  const size_t middle = microseconds.size() / 2;
  const size_t reach =
      std::min(middle, static_cast<size_t>(std::ceil(0.98 * std::sqrt(microseconds.size()))));
  const double added = microseconds.at(middle);
  const double low = microseconds.at(middle - reach);
  const double high = microseconds.at(middle + reach);
  result.figures = {{"added_us", added}, {"added_us_low", low}, {"added_us_high", high}};
  std::puts(formatted("{}: counting adds {:.3f} us to a launch (95% interval {:.3f} to {:.3f})",
                      result.caseName, added, low, high)
                .c_str());
}

std::vector<Result> timeCase(const std::string& name, const Options& options,
                             const std::string& ordinal, const std::string& code,
                             const Size& size) {
  const Interception interception(options);
  const uint64_t rounds = size.warmUpRounds + size.rounds;
  std::istringstream lines(
      runProbe({"time", ordinal, code, std::to_string(rounds), std::to_string(size.launches)},
               interception.environment()));
  // Twofold must have seen all of one way's launches, and none of the other's.
  const RunRecord record = interception.record();
  if (record.protectedLaunches != 0 || record.unprotectedLaunches != rounds * size.launches) {
    throw Error(
        formatted("in {}, {} launches were to be only counted, but {} were, and {} protected", name,
                  rounds * size.launches, record.unprotectedLaunches, record.protectedLaunches));
  }

  std::vector<double> bare;
  std::vector<double> counted;
  std::vector<double> differences;
  for (uint64_t round = 0; round < rounds; ++round) {
    double without = 0;
    double with = 0;
    if (!(lines >> without >> with)) throw Error("the launch probe's output is cut short");
    if (round < size.warmUpRounds) continue;
    bare.push_back(without);
    counted.push_back(with);
    differences.push_back(1000 * (with - without));
  }
  const Result baseline = summariseSamples(name, "driver", bare, nullptr);
  Result result = summariseSamples(name, "counted", counted, &baseline);
  addDifference(result, differences);
  return {baseline, result};
}

}  // namespace

std::vector<Result> countedLaunchSuite(const Arguments& arguments, const DeviceInfo& device) {
  const std::string ordinal = cudaOrdinalOf(device);
  const TemporaryDirectory directory;
  const std::string cubin = directory.path() / "idle.cubin";
  runProbe({"link", ordinal, cubin});

  std::vector<Result> results;
  const auto add = [&](const std::string& name, const Options& options, const std::string& code) {
    if (!arguments.onlyCase.empty() && arguments.onlyCase != name) return;
    std::ranges::move(timeCase(name, options, ordinal, code, arguments.quick ? kQuick : kFull),
                      std::back_inserter(results));
  };
  // Machine code is protected too, unless a rule leaves it out.
  add("no-ptx", {.rules = {{.pattern = "*", .scheme = Scheme::None}}}, cubin);
  add("scheme-none", {.scheme = Scheme::None}, "ptx");
  return results;
}

}  // namespace twofold::bench
