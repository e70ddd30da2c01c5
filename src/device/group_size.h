#pragma once

#include "device/device.h"

namespace twofold {

/// For a kernel whose results do not depend on the size of its groups.
Extent chooseGroupSize(const Extent& global, const DeviceInfo& device, size_t mostItems = SIZE_MAX);

}  // namespace twofold
