#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twofold {

using TableRow = std::vector<std::string>;

/// Aligned columns. `alignment` has an 'l' or an 'r' for each.
std::string formatTable(const std::vector<TableRow>& rows, std::string_view alignment);

}  // namespace twofold
