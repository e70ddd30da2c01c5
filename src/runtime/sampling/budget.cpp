#include "runtime/sampling/budget.h"

#include <algorithm>
#include <cmath>

namespace twofold {
namespace {

// No sample takes less, and a draw that is not taken still takes a fifth of it.
constexpr double kLeastCost = 30e-6;

double secondsBetween(HostClock::time_point start, HostClock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

}  // namespace

Budget::Budget(double share, HostClock::time_point now, uint64_t seed)
    : share_(share),
      start_(now),
      lastEarned_(now),
      busyUntil_(now),
      credit_(mostCredit()),
      random_(seed) {}

double Budget::mostCredit() const {
  constexpr double kSecondsSavedUp = 0.25;
  return share_ * kSecondsSavedUp;
}

// A job that loads its data earns nothing, or its next steps would be slowed down.
void Budget::earn(HostClock::time_point now) {
  constexpr std::chrono::milliseconds kLongestPause{50};
  const double seconds =
      secondsBetween(lastEarned_, now > busyUntil_ + kLongestPause ? busyUntil_ : now);
  credit_ = std::min(mostCredit(), credit_ + share_ * std::max(seconds, 0.0));
  lastEarned_ = now;
}

bool Budget::takesDraw(std::optional<double> seconds, HostClock::time_point now) {
  earn(now);
  const std::chrono::duration<double> work(std::max(seconds.value_or(0), kLeastCost / share_));
  busyUntil_ = std::max(busyUntil_, now) + std::chrono::duration_cast<HostClock::duration>(work);
  return credit_ >= 0 || std::bernoulli_distribution(std::exp(credit_ / mostCredit()))(random_);
}

bool Budget::allows(double seconds, HostClock::time_point now) const {
  // So that a short program gets a sample too.
  constexpr double kSecondsInAdvance = 5;
  return seconds <= share_ * (kSecondsInAdvance + secondsBetween(start_, now));
}

uint64_t Budget::launchesBeforeDraw(std::optional<double> seconds) {
  constexpr double kShortestLaunch = 1e-6;
  const double chance = seconds ? std::max(*seconds, kShortestLaunch) * share_ / kLeastCost : 1;
  return chance >= 1 ? 0 : std::geometric_distribution<uint64_t>(chance)(random_);
}

}  // namespace twofold
