#pragma once

#include <string>

namespace twofold {

/// "ns::scale<float>" for a mangled C++ kernel; any other name as it is.
std::string readableName(const std::string& symbol);

}  // namespace twofold
