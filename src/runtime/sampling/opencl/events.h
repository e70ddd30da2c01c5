// Looks at OpenCL's events without blocking in the driver, where a wait could last for ever.
#pragma once

#include <atomic>
#include <chrono>

#include "device/clock.h"
#include "device/opencl/api.h"

namespace twofold::opencl {

enum class Progress : uint8_t { UnderWay, Complete, Failed };

/// Throws DriverError.
Progress progressOf(const Api& api, const EventHandle& event);
/// Gives up the StateLock meanwhile. Throws DriverError.
Progress awaitEnd(const Api& api, const EventHandle& event, std::chrono::seconds patience);
/// How long a complete command took. 0 if its queue does not profile.
double secondsOf(const Api& api, const EventHandle& event);

/// When the driver told the host that a command had ended. It needs no profiling, but may be late.
class EndTime {
 public:
  EndTime() = default;
  /// Throws DriverError.
  EndTime(const Api& api, const EventHandle& event);

  /// The present, until the driver has told.
  HostClock::time_point get() const { return std::min(time_->load(), HostClock::now()); }

 private:
  using Shared = std::shared_ptr<std::atomic<HostClock::time_point>>;

  Shared time_ = std::make_shared<Shared::element_type>(HostClock::time_point::max());
};

}  // namespace twofold::opencl
