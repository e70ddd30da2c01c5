// A JSON parser takes about a hundred bytes for each open bracket, so depth is refused before it.
#pragma once

#include <string_view>

namespace twofold {

inline constexpr int kMostJsonDepth = 64;

inline bool nestsTooDeeply(std::string_view json) {
  std::ptrdiff_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size() && depth <= kMostJsonDepth; ++at) {
    const char byte = json[at];
    if (byte == '\\') ++at;
    if (byte == '"') quoted = !quoted;
    if (!quoted && (byte == '[' || byte == '{')) ++depth;
    if (!quoted && (byte == ']' || byte == '}')) --depth;
  }
  return depth > kMostJsonDepth;
}

}  // namespace twofold
