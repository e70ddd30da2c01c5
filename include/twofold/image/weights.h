// The weights of filters. Not for programs.
#pragma once

#include <span>

#include <twofold/error.h>

namespace twofold::image::detail {

/// They add up to 1. A sigma of 0 is chosen from their number, as OpenCV does.
TWOFOLD_API void fillGaussian(std::span<float> weights, float sigma);

/// Whether the weights, row by row, are the product of a column and a row, which it then fills.
/// Throws UsageError if one is not finite.
TWOFOLD_API bool separate(std::span<const float> weights, std::span<float> across,
                          std::span<float> down);

}  // namespace twofold::image::detail
