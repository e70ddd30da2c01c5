#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace twofold {

inline constexpr size_t kDigestLength = 32;

/// A 128-bit hash of the parts, in hexadecimal. It guards against accidents, not attackers.
std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace twofold
