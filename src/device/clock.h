#pragma once

#include <chrono>

#include "device/device.h"

namespace twofold {

using HostClock = std::chrono::steady_clock;

inline double secondsSince(HostClock::time_point start) {
  return std::chrono::duration<double>(HostClock::now() - start).count();
}

/// Of the clock that transformed kernels read. 0 where they have none.
uint32_t clockTicksPerMicrosecond(const DeviceInfo& device);

}  // namespace twofold
