// How much time samples may take, and which launches are drawn for one. Each moment of device time
// is as likely to be drawn as any other, so kernels get samples by their time. Not for two threads
// at once.
#pragma once

#include <optional>
#include <random>

#include "device/clock.h"

namespace twofold {

class Budget {
 public:
  /// `share` is a fraction of the time in which the job is at work, from `now` on.
  explicit Budget(double share, HostClock::time_point now = HostClock::now(),
                  uint64_t seed = std::random_device()());

  /// Whether a launch of that duration that was drawn becomes a sample. The chance falls smoothly
  /// with the debt: at a hard limit, each step's first launches would take all that came in while
  /// the job waited.
  bool takesDraw(std::optional<double> seconds, HostClock::time_point now = HostClock::now());
  /// A sample may overdraw the credit, but by no more than the whole run has earned so far.
  bool allows(double seconds, HostClock::time_point now = HostClock::now()) const;
  /// A negative time gives back what was charged beforehand.
  void charge(double seconds) { credit_ -= seconds; }

  /// How many launches of that duration pass before one is drawn. Draws outnumber samples, so
  /// that the budget is used up.
  uint64_t launchesBeforeDraw(std::optional<double> seconds);
  std::mt19937_64& random() { return random_; }

 private:
  double mostCredit() const;
  void earn(HostClock::time_point now);

  double share_;
  HostClock::time_point start_;
  HostClock::time_point lastEarned_;
  /// When the work that the draws so far stand for has ended.
  HostClock::time_point busyUntil_;
  double credit_;
  std::mt19937_64 random_;
};

}  // namespace twofold
