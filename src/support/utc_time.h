#pragma once

#include <array>
#include <chrono>
#include <ctime>

#include "support/text.h"

namespace twofold {

/// Such as "2026-01-31T09:05:00.250Z".
inline std::string inUtc(std::chrono::system_clock::time_point time) {
  using std::chrono::milliseconds;
  const auto count = std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
  const std::time_t seconds = count / 1000;
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &fields);
  return formatted("{}.{:03}Z", text.data(), count % 1000);
}

inline std::string utcNow() { return inUtc(std::chrono::system_clock::now()); }

}  // namespace twofold
