// A screen's result, for the terminal and as JSON.
#pragma once

#include "screen/exercise.h"
#include "screen/result.h"
#include "support/origin.h"

namespace twofold::screen {

std::string describe(const DeviceResult& result);

/// Unless `finished`, the verdict is "running".
std::string toJson(const std::vector<DeviceResult>& results, std::optional<PlantedFault> fault,
                   bool finished, const Origin& origin);

}  // namespace twofold::screen
