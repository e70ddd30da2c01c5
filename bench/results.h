#pragma once

#include "bench/timing.h"

namespace twofold::bench {

std::string resultsTable(const std::vector<Result>& results, bool withMeans);
std::string resultsJson(const std::string& suite, const std::string& device,
                        const std::vector<Result>& results);

}  // namespace twofold::bench
