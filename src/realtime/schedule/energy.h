// Power, from the energy counters of NVML and RAPL.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include <twofold/schedule.h>

namespace twofold {
struct DeviceInfo;
}

namespace twofold::schedule {

/// Gives the joules since some earlier time, or nothing if they cannot be read.
using EnergyCounter = std::function<std::optional<double>()>;

/// Of all processor packages. TWOFOLD_POWERCAP replaces /sys/class/powercap.
EnergyCounter raplCounter();

/// The power between the first and the last step of a counter. NVML's moves only some ten times a
/// second, so readings at arbitrary times would be off by up to two steps.
class PowerBetweenSteps {
 public:
  void add(double seconds, double joules);
  /// Nothing before the second step.
  std::optional<double> watts() const;

 private:
  struct Reading {
    double seconds;
    double joules;
  };
  std::optional<double> before_;
  std::optional<Reading> firstStep_;
  std::optional<Reading> lastStep_;
};

struct Consumption {
  double watts = 0;
  double secondsPerRun = 0;
};

class EnergyMeter {
 public:
  static EnergyMeter ofCounter(EnergyCounter counter);
  static EnergyMeter ofHost();
  /// With the host that drives it, where that can be read too.
  static EnergyMeter ofDevice(const DeviceInfo& device);

  /// EnergySource::User if there is no counter, or only the caller's.
  EnergySource source() const { return source_; }

  /// Repeats `work` for about that long. Nothing if the time is zero, or a counter is missing,
  /// fails or stands still.
  std::optional<Consumption> measure(const std::function<void()>& work, Duration time) const;

 private:
  std::optional<double> watch(Duration time, const std::stop_token& stop) const;

  std::vector<EnergyCounter> counters_;
  EnergySource source_ = EnergySource::User;
};

}  // namespace twofold::schedule
