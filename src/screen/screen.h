// Tests every unit of a device against the others, and against the host.
#pragma once

#include <functional>

#include "device/devices.h"
#include "screen/exercise.h"
#include "screen/result.h"

namespace twofold::screen {

struct Request {
  /// Each kind of work runs at least once.
  Seconds duration{};
  /// How much longer to go on while a unit is untested.
  Seconds grace{5};
  uint64_t seed = 0;
  std::optional<PlantedFault> fault;
  /// Called as soon as a unit is first wrong in a kind of work, so that an interruption loses none.
  std::function<void(uint32_t unit, const std::string& work)> onDisagreement;
};

/// A driver's error ends only the work that met it, and is part of the result.
DeviceResult screenDevice(Device& device, const Request& request);

/// One entry for each piece of hardware: the CUDA one, where both APIs list it. GPUs come first.
std::vector<AvailableDevice> physicalDevices(const std::vector<AvailableDevice>& devices);

}  // namespace twofold::screen
