#pragma once

#include <array>
#include <ctime>

#include "support/text.h"

namespace twofold {

/// Such as "2026-01-31T09:05:00.250Z".
inline std::string utcNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm fields{};
  gmtime_r(&now.tv_sec, &fields);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &fields);
  return formatted("{}.{:03}Z", text.data(), now.tv_nsec / 1'000'000);
}

}  // namespace twofold
