// The devices of all back ends.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace twofold {

struct AvailableDevice {
  DeviceInfo info;
  std::function<std::shared_ptr<Device>()> open;
};

/// Throws a UsageError that says what is missing if there is none.
std::vector<AvailableDevice> availableDevices();

/// `choice` is a place in that list or a part of a name. Empty means TWOFOLD_DEVICE, or else the
/// first OpenCL GPU, or else the first OpenCL device.
std::shared_ptr<Device> openDevice(std::string choice);

}  // namespace twofold
