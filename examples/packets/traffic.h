// When packets arrive.
#pragma once

#include <cstdint>
#include <vector>

namespace twofold::packets {

enum class Pattern : uint8_t {
  /// The peak rate throughout.
  Steady,
  /// From a tenth of the peak up to it, and down again.
  Ramp,
  /// A tenth of the peak, but for twenty bursts at the peak that take a fifth of the time.
  Bursts,
};

/// Nanoseconds from the start, in order: a Poisson process.
std::vector<int64_t> generateArrivals(Pattern pattern, double peakPerSecond, double seconds,
                                      uint32_t seed);

}  // namespace twofold::packets
