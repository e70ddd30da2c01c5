// Looks at OpenCL's events without blocking in the driver, where a wait could last for ever.
#pragma once

#include <chrono>

#include "device/opencl/api.h"

namespace twofold::opencl {

enum class Progress : uint8_t { UnderWay, Complete, Failed };

/// Throws DriverError.
Progress progressOf(const Api& api, const EventHandle& event);
/// Gives up the StateLock meanwhile. Throws DriverError.
Progress awaitEnd(const Api& api, const EventHandle& event, std::chrono::seconds patience);
/// How long a complete command took. 0 if its queue does not profile.
double secondsOf(const Api& api, const EventHandle& event);

}  // namespace twofold::opencl
