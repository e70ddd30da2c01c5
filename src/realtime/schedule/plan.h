// What makes a plan valid, and what follows from one.
#pragma once

#include <array>

#include <twofold/schedule.h>

namespace twofold::schedule {

inline constexpr std::chrono::seconds kLongestHyperperiod{10};
inline constexpr int64_t kMostItems = 20'000;
inline constexpr uint32_t kMostStreams = 1'000;
inline constexpr uint32_t kMostCores = 256;
inline constexpr uint32_t kLargestBatch = 256;
inline constexpr uint32_t kMostHyperperiods = 64;
inline constexpr std::chrono::hours kLongestTime{1};
inline constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

/// As EnergySource.
inline constexpr std::array kEnergySourceNames{"user", "rapl", "nvml", "nvml+rapl"};
inline const char* nameOf(EnergySource source) {
  return kEnergySourceNames.at(static_cast<size_t>(source));
}

class BadPlan : public UsageError {
 public:
  BadPlan(std::string key, std::string problem)
      : UsageError(key.empty() ? problem : key + ": " + problem),
        place(std::move(key)),
        cause(std::move(problem)) {}

  /// As a path in the plan's file, such as "stream[1].deadline".
  std::string place;
  std::string cause;
};

// These throw BadPlan.
/// All but the costs, which a profile may yet give.
void validateShape(const Plan& plan);
void validate(const Plan& plan);
/// In lowest terms. The periods must be positive.
Fraction hyperperiodOf(const std::vector<PeriodicStream>& streams);

void expectFunctionsFor(const Plan& plan, const Work& work);

Fraction inLowestTerms(Fraction fraction);
/// How many of its items arrive in a multiple of its period.
int64_t itemsIn(Fraction time, const PeriodicStream& stream);

// Times between two nanoseconds are rounded to the safe side.
Duration roundedDown(Fraction time, int64_t times = 1);
Duration roundedUp(Fraction time, int64_t times = 1);
Duration arrivalOf(const Plan& plan, Item item);
Duration deadlineOf(const Plan& plan, Item item);

inline double inSeconds(Duration time) { return std::chrono::duration<double>(time).count(); }
inline double inMilliseconds(Duration time) { return 1e3 * inSeconds(time); }
inline double joulesOf(const Cost& cost, std::optional<double> watts) {
  return cost.joules ? *cost.joules : *watts * inSeconds(cost.time);
}

}  // namespace twofold::schedule
