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
  /// `share` is a fraction of the time that passes from `now` on.
  explicit Budget(double share, HostClock::time_point now = HostClock::now(),
                  uint64_t seed = std::random_device()());

  bool hasCredit(HostClock::time_point now = HostClock::now());
  /// A sample may overdraw the credit, but by no more than the whole run has earned so far.
  bool allows(double seconds, HostClock::time_point now = HostClock::now()) const;
  /// A negative time gives back what was charged beforehand.
  void charge(double seconds) { credit_ -= seconds; }

  /// How many launches of that duration pass before one is drawn. Draws outnumber samples, since
  /// those without credit cost next to nothing.
  uint64_t launchesBeforeDraw(std::optional<double> seconds);
  std::mt19937_64& random() { return random_; }

 private:
  double mostCredit() const;

  double share_;
  HostClock::time_point start_;
  HostClock::time_point lastEarned_;
  double credit_;
  std::mt19937_64 random_;
};

}  // namespace twofold
