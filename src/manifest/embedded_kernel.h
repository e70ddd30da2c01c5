// The bitcode that the plugin embeds for an offloaded kernel, and that twofold-compile finalises.
// It holds one function, runOnGpu of twofold/offload/parallel_for.h with all its callees inlined,
// and the constants that it uses. It calls only LLVM's portable intrinsics, the functions of
// twofold/offload/abi.h and those of <cmath>. Its atomics have the scopes "block" and "device".
#pragma once

#include <algorithm>
#include <string_view>

namespace twofold::embedded_kernel {

inline constexpr std::string_view kEntry = "twofold.kernel";
/// Named metadata with one tuple of numbers: the format, the size and the alignment of the
/// parameters, and then the offset of each pointer among them.
inline constexpr std::string_view kLayout = "twofold.layout";
inline constexpr unsigned kFirstPointer = 3;

/// For float or for double.
inline bool isMathFunction(std::string_view name) {
  static constexpr std::string_view kNames[] = {
      "acos",      "acosh",     "asin",  "asinh",     "atan",   "atan2",  "atanh",   "cbrt",
      "ceil",      "copysign",  "cos",   "cosh",      "erf",    "erfc",   "exp",     "exp2",
      "expm1",     "fabs",      "fdim",  "floor",     "fma",    "fmax",   "fmin",    "fmod",
      "frexp",     "hypot",     "ilogb", "ldexp",     "lgamma", "llrint", "llround", "log",
      "log10",     "log1p",     "log2",  "logb",      "lrint",  "lround", "modf",    "nan",
      "nearbyint", "nextafter", "pow",   "remainder", "remquo", "rint",   "round",   "scalbn",
      "sin",       "sinh",      "sqrt",  "tan",       "tanh",   "tgamma", "trunc"};
  return std::ranges::any_of(kNames, [&](std::string_view known) {
    return name == known || (name.ends_with('f') && name.substr(0, name.size() - 1) == known);
  });
}

}  // namespace twofold::embedded_kernel
