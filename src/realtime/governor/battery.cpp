// The files and their units are those of the kernel's sysfs-class-power.
#include <algorithm>
#include <charconv>

#include <twofold/governor.h>

#include "device/clock.h"
#include "realtime/governor/limits.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

namespace fs = std::filesystem;

constexpr double kMicro = 1e-6;
constexpr double kSecondsPerHour = 3600;

class Supply {
 public:
  explicit Supply(fs::path folder) : folder_(std::move(folder)) {}

  std::string word(const char* name) const {
    const std::string text = tryReadFile(folder_ / name).value_or("");
    return text.substr(0, text.find_first_of("\r\n"));
  }

  /// A mouse has a battery too.
  bool feedsSystem() const { return word("scope") != "Device" && word("present") != "0"; }

  double joules(const char* energy, const char* charge) const {
    return kSecondsPerHour * directlyOrByVoltage(energy, charge);
  }

  /// Drivers differ in the sign.
  double watts() const { return std::abs(directlyOrByVoltage("power_now", "current_now")); }

 private:
  std::optional<double> number(const char* name) const {
    const std::string text = word(name);
    int64_t micros = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), micros);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    return kMicro * static_cast<double>(micros);
  }

  double directlyOrByVoltage(const char* direct, const char* perVolt) const {
    if (const auto value = number(direct)) return *value;
    const auto value = number(perVolt);
    const auto volts = number("voltage_now");
    if (value && volts) return *value * *volts;
    throw UsageError(printable(formatted("{} gives no number for {}, nor for {} and voltage_now",
                                         folder_.string(), direct, perVolt)));
  }

  fs::path folder_;
};

Reading readSupplies(const fs::path& root) {
  Reading reading;
  std::vector<Supply> batteries;
  bool plugged = false;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(root, ignored)) {
    const Supply supply(folder);
    if (!supply.feedsSystem()) continue;
    if (supply.word("type") == "Battery")
      batteries.push_back(supply);
    else
      plugged |= parseUnsigned(supply.word("online")).value_or(0) != 0;
  }
  if (batteries.empty())
    throw UsageError(printable("there is no battery to read in " + root.string()));

  const auto anyIs = [&](const char* status) {
    return std::ranges::any_of(batteries, [&](auto& one) { return one.word("status") == status; });
  };
  // A weak charger may not keep up.
  reading.onMains = !anyIs("Discharging") && (plugged || anyIs("Charging") || anyIs("Full"));
  for (const Supply& battery : batteries) {
    reading.joulesLeft += battery.joules("energy_now", "charge_now");
    reading.joulesFull += battery.joules("energy_full", "charge_full");
    if (!reading.onMains && battery.word("status") != "Charging")
      reading.draw.watts += battery.watts();
  }
  if (!isPositive(reading.joulesFull))
    throw UsageError(printable("the batteries in " + root.string() + " have no capacity"));
  return reading;
}

}  // namespace

Source battery(const Meter& gpu) {
  const fs::path root =
      environmentValue("TWOFOLD_POWER_SUPPLY").value_or("/sys/class/power_supply");
  readSupplies(root);
  return [root, gpu, start = HostClock::now()] {
    Reading reading = readSupplies(root);
    reading.seconds = secondsSince(start);
    if (gpu.draw) reading.draw.load = gpu.draw().load;
    return reading;
  };
}

}  // namespace twofold::governor
