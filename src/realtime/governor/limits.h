// What the governor takes, from a file or from a caller.
#pragma once

#include <cmath>

#include <twofold/governor.h>

namespace twofold::governor {

inline constexpr size_t kMostResolutions = 16;
inline constexpr size_t kMostRows = 100'000;
inline constexpr size_t kMostBytes = size_t{16} << 20;

inline bool isPositive(double value) { return std::isfinite(value) && value > 0; }
inline bool isShare(double value) { return value >= 0 && value <= 1; }

std::optional<std::string> flawOfSample(const Draw& sample);
std::optional<std::string> flawOfResolutions(const std::vector<Resolution>& resolutions);

}  // namespace twofold::governor
