#pragma once

#include <array>

namespace twofold {

// In the order of the enumerations.
inline constexpr std::array kSchemes{"diverse", "diverse-full", "twice",
                                     "none",    "intra-lds",    "intra-permute",
                                     "inter",   "inter-fp",     "auto"};
inline constexpr std::array kHashes{"default", "xor", "crc32"};
inline constexpr std::array kCoverages{"transient", "before-commit", "permanent"};
inline constexpr std::array kPlacements{"auto", "self", "partition", "same"};
inline constexpr std::array kSplits{"tpc", "gpc"};
inline constexpr std::array kPolicies{"recover", "stop", "continue"};
inline constexpr std::array kGuards{"off", "auto"};

}  // namespace twofold
