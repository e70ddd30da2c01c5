#pragma once

#include "bench/timing.h"
#include "device/device.h"
#include "support/origin.h"

namespace twofold::bench {

std::string resultsTable(const std::vector<Result>& results, bool withMeans);
std::string resultsJson(const std::string& suite, const DeviceInfo& device, const Origin& origin,
                        const std::vector<Result>& results);

}  // namespace twofold::bench
