#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace twofold::schedule {
class EnergyMeter;
}

namespace twofold::bench {

struct Result {
  std::string caseName;
  std::string variant;
  double medianMs = 0;
  /// Over the case's first variant.
  double ratio = 1;
  /// The distance between the quartiles, over the median.
  double spread = 0;
  size_t samples = 0;
  /// For one launch, idle power included. Only in some suites, and where there is a counter.
  std::optional<double> joules;
  /// Further keys of its JSON.
  std::vector<std::pair<std::string, double>> figures;
  std::vector<std::pair<std::string, std::variant<bool, std::string>>> findings;
};

struct Contender {
  std::string variant;
  /// Takes one sample, in milliseconds.
  std::function<double()> measure;
};

Result summariseSamples(const std::string& caseName, const std::string& variant,
                        std::vector<double> times, const Result* baseline);

/// After one sample each to warm up, takes the samples in turn, so that drift hits all alike.
std::vector<Result> timeSideBySide(const std::string& caseName,
                                   const std::vector<Contender>& contenders, size_t samples);

double millisecondsOf(const std::function<void()>& work);

/// The mean time of several launches and the wait for them, on the host's clock.
double millisecondsPerLaunch(size_t launches, const std::function<void()>& launch,
                             const std::function<void()>& finish);

/// How many launches of this length make a sample in which the final wait does not count.
size_t launchesPerSample(double milliseconds);

/// Takes half a second of samples, each of so many launches. Nothing if the meter shows nothing.
std::optional<double> joulesPerLaunch(const schedule::EnergyMeter& meter,
                                      const Contender& contender, size_t launches);

}  // namespace twofold::bench
