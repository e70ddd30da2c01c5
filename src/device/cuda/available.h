// What the rest of the runtime sees of the CUDA back end, which a build may lack.
#pragma once

#include "device/devices.h"

namespace twofold::cuda {

/// Part of the name of every CUDA device.
inline constexpr const char* kInName = "CUDA";

/// Empty without a driver.
std::vector<AvailableDevice> availableDevices();
/// What a user can do about it if there are none.
std::string whyNoDevices();
/// In the context that is current. Throws UsageError if there is none.
std::shared_ptr<Device> currentDevice();

}  // namespace twofold::cuda
