#include "realtime/schedule/energy.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "device/clock.h"
#include "device/nvml.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::schedule {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kBetweenReadings = 4ms;
// NVML's next step still holds some of what came before the work.
constexpr Duration kSettling = 100ms;
constexpr Duration kWaitForSteps = 2s;

std::optional<uint64_t> readNumber(const fs::path& file) {
  const std::string text = tryReadFile(file).value_or("");
  return parseUnsigned(text.substr(0, text.find('\n')));
}

struct Package {
  fs::path counter;
  uint64_t range = 0;
  uint64_t last = 0;
};

// Other zones are parts of a package, hold it (psys), or repeat it (intel-rapl-mmio).
std::vector<Package> findPackages() {
  std::vector<Package> packages;
  std::error_code ignored;
  const fs::path root = environmentValue("TWOFOLD_POWERCAP").value_or("/sys/class/powercap");
  for (const fs::path& zone : fs::directory_iterator(root, ignored)) {
    if (!zone.filename().string().starts_with("intel-rapl:") ||
        !tryReadFile(zone / "name").value_or("").starts_with("package-"))
      continue;
    const auto range = readNumber(zone / "max_energy_range_uj");
    const auto now = readNumber(zone / "energy_uj");
    if (!range || !now) return {};
    packages.push_back({zone / "energy_uj", *range, *now});
  }
  return packages;
}

}  // namespace

EnergyCounter raplCounter() {
  return [packages = findPackages(), total = uint64_t{0}]() mutable -> std::optional<double> {
    if (packages.empty()) return std::nullopt;
    for (Package& package : packages) {
      const auto now = readNumber(package.counter);
      if (!now) return std::nullopt;
      total += *now + (*now < package.last ? package.range : 0) - package.last;
      package.last = *now;
    }
    return 1e-6 * static_cast<double>(total);
  };
}

void PowerBetweenSteps::add(double seconds, double joules) {
  if (before_ && joules > *before_) steps_.push_back({seconds, joules});
  before_ = joules;
}

std::optional<double> PowerBetweenSteps::watts() const {
  if (steps_.size() < 2) return std::nullopt;
  double middle = 0;
  for (const Reading& step : steps_) middle += step.seconds / static_cast<double>(steps_.size());
  double covariance = 0;
  double variance = 0;
  for (const auto [seconds, joules] : steps_) {
    covariance += (seconds - middle) * (joules - steps_.front().joules);
    variance += (seconds - middle) * (seconds - middle);
  }
  return covariance / variance;
}

EnergyMeter EnergyMeter::ofCounter(EnergyCounter counter) {
  EnergyMeter meter;
  meter.counters_.push_back(std::move(counter));
  return meter;
}

EnergyMeter EnergyMeter::ofHost() {
  EnergyMeter meter;
  if (EnergyCounter rapl = raplCounter(); rapl()) {
    meter.counters_.push_back(std::move(rapl));
    meter.source_ = EnergySource::Rapl;
  }
  return meter;
}

EnergyMeter EnergyMeter::ofDevice(const DeviceInfo& device) {
  if (device.isCpu) return ofHost();
  if (!readMillijoules(device.uuid)) return {};
  EnergyMeter meter = ofHost();
  meter.source_ = meter.counters_.empty() ? EnergySource::Nvml : EnergySource::NvmlAndRapl;
  meter.counters_.emplace_back([uuid = device.uuid]() -> std::optional<double> {
    const auto millijoules = readMillijoules(uuid);
    if (!millijoules) return std::nullopt;
    return 1e-3 * static_cast<double>(*millijoules);
  });
  return meter;
}

std::optional<double> EnergyMeter::watch(Duration time, const std::stop_token& stop) const {
  std::this_thread::sleep_for(kSettling);
  std::vector<PowerBetweenSteps> powers(counters_.size());
  const HostClock::time_point start = HostClock::now();
  while (!stop.stop_requested()) {
    for (size_t index = 0; index < counters_.size(); ++index) {
      const std::optional<double> joules = counters_[index]();
      if (!joules) return std::nullopt;
      powers[index].add(secondsSince(start), *joules);
    }
    const Duration passed = HostClock::now() - start;
    if (passed >= time &&
        std::ranges::all_of(powers, [](const auto& power) { return power.watts().has_value(); })) {
      double watts = 0;
      for (const PowerBetweenSteps& power : powers) watts += *power.watts();
      return watts;
    }
    if (passed > time + kWaitForSteps) break;
    std::this_thread::sleep_for(kBetweenReadings);
  }
  return std::nullopt;
}

std::optional<Consumption> EnergyMeter::measure(const std::function<void()>& work,
                                                Duration time) const {
  if (counters_.empty() || time <= 0s) return std::nullopt;
  std::optional<double> watts;
  std::atomic<bool> done = false;
  // A reading can take milliseconds, for which the work must not pause.
  const std::jthread watcher([&](const std::stop_token& stop) {
    watts = watch(time, stop);
    done = true;
  });
  const HostClock::time_point start = HostClock::now();
  double runs = 0;
  do {
    work();
    ++runs;
  } while (!done);
  if (!watts) return std::nullopt;
  return Consumption{*watts, secondsSince(start) / runs};
}

}  // namespace twofold::schedule
