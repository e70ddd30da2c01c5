#pragma once

#include "device/device.h"
#include "device/opencl/api.h"

namespace twofold::opencl {

DeviceInfo describeDevice(const Api& api, cl_device_id device);

/// For each logical CPU below `count`, the lowest one on the same physical core.
std::vector<uint32_t> physicalCores(uint32_t count);

}  // namespace twofold::opencl
