#include "bench/timing.h"

#include <algorithm>
#include <chrono>

#include "realtime/schedule/energy.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::bench {

Result summariseSamples(const std::string& caseName, const std::string& variant,
                        std::vector<double> times, const Result* baseline) {
  std::ranges::sort(times);
  const size_t samples = times.size();
  const double median = times[samples / 2];
  return {caseName,
          variant,
          median,
          baseline ? median / baseline->medianMs : 1,
          (times[samples - 1 - samples / 4] - times[samples / 4]) / median,
          samples};
}

std::vector<Result> timeSideBySide(const std::string& caseName,
                                   const std::vector<Contender>& contenders, size_t samples) {
  for (const Contender& contender : contenders) contender.measure();
  std::vector<std::vector<double>> times(contenders.size());
  for (size_t sample = 0; sample < samples; ++sample) {
    for (size_t index = 0; index < contenders.size(); ++index) {
      times[index].push_back(contenders[index].measure());
    }
  }
  std::vector<Result> results;
  results.reserve(contenders.size());
  for (size_t index = 0; index < contenders.size(); ++index) {
    results.push_back(summariseSamples(caseName, contenders[index].variant, times[index],
                                       results.empty() ? nullptr : &results.front()));
    printDetail(formatted("{} {}: {:.4g} ms, {:.3f}x", caseName, results.back().variant,
                          results.back().medianMs, results.back().ratio));
  }
  return results;
}

double millisecondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double millisecondsPerLaunch(size_t launches, const std::function<void()>& launch,
                             const std::function<void()>& finish) {
  const double total = millisecondsOf([&] {
    for (size_t count = 0; count < launches; ++count) launch();
    finish();
  });
  return total / static_cast<double>(launches);
}

size_t launchesPerSample(double milliseconds) {
  constexpr double kSampleMilliseconds = 10;
  constexpr double kMostLaunches = 200;
  return static_cast<size_t>(std::clamp(kSampleMilliseconds / milliseconds, 1.0, kMostLaunches));
}

std::optional<double> joulesPerLaunch(const schedule::EnergyMeter& meter,
                                      const Contender& contender, size_t launches) {
  const auto used = meter.measure(contender.measure, std::chrono::milliseconds(500));
  if (!used) return std::nullopt;
  return used->watts * used->secondsPerRun / static_cast<double>(launches);
}

}  // namespace twofold::bench
