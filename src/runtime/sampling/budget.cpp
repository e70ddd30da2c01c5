#include "runtime/sampling/budget.h"

#include <algorithm>

namespace twofold {
namespace {

double secondsBetween(HostClock::time_point start, HostClock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

}  // namespace

Budget::Budget(double share, HostClock::time_point now, uint64_t seed)
    : share_(share), start_(now), lastEarned_(now), credit_(mostCredit()), random_(seed) {}

// What a job earns while it loads its data must not slow its next steps down.
double Budget::mostCredit() const {
  constexpr double kSecondsSavedUp = 0.25;
  return share_ * kSecondsSavedUp;
}

bool Budget::hasCredit(HostClock::time_point now) {
  credit_ = std::min(mostCredit(), credit_ + share_ * secondsBetween(lastEarned_, now));
  lastEarned_ = now;
  return credit_ > 0;
}

bool Budget::allows(double seconds, HostClock::time_point now) const {
  // So that a short program gets a sample too.
  constexpr double kSecondsInAdvance = 5;
  return seconds <= share_ * (kSecondsInAdvance + secondsBetween(start_, now));
}

uint64_t Budget::launchesBeforeDraw(std::optional<double> seconds) {
  // No sample takes less.
  constexpr double kLeastCost = 10e-6;
  constexpr double kShortestLaunch = 1e-6;
  const double chance = seconds ? std::max(*seconds, kShortestLaunch) * share_ / kLeastCost : 1;
  return chance >= 1 ? 0 : std::geometric_distribution<uint64_t>(chance)(random_);
}

}  // namespace twofold
