#pragma once

#include <atomic>

#include "runtime/config/settings.h"

namespace twofold {

/// Options::fault, which a process plants once unless it is permanent.
struct FaultToPlant {
  explicit FaultToPlant(const std::string& text)
      : spec(text.empty() ? std::nullopt : std::optional(parseFaultSpec(text))) {}

  std::optional<FaultSpec> spec;
  std::atomic<bool> isPlanted = false;
};

}  // namespace twofold
