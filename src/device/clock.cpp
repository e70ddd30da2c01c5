#include "device/clock.h"

namespace twofold {
namespace {

// Kernels count the time-stamp counter in sixteens.
uint32_t measureX86Rate() {
#ifdef __x86_64__
  constexpr double kMicroseconds = 200;
  const HostClock::time_point start = HostClock::now();
  const uint64_t first = __builtin_ia32_rdtsc();
  while (1e6 * secondsSince(start) < kMicroseconds) {
  }
  const auto ticks = static_cast<double>(__builtin_ia32_rdtsc() - first) / 16;
  return static_cast<uint32_t>(ticks / (1e6 * secondsSince(start)));
#else
  return 0;
#endif
}

}  // namespace

uint32_t clockTicksPerMicrosecond(const DeviceInfo& device) {
  if (device.target.architecture == Architecture::Nvidia) return 1000;
  if (device.target.architecture != Architecture::X86) return 0;
  static const uint32_t rate = measureX86Rate();
  return rate;
}

}  // namespace twofold
