#pragma once

#include <twofold/tiling.h>

namespace twofold::flow {

/// The clusters, and the launches that stay whole with their reasons.
std::string toTables(const TilingReport& report);

}  // namespace twofold::flow
