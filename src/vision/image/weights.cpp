#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <twofold/image/weights.h>

#include "support/text.h"

namespace twofold::image::detail {

void fillGaussian(std::span<float> weights, float sigma) {
  if (!std::isfinite(sigma) || sigma < 0)
    throw UsageError(formatted("a Gaussian's sigma is {}, and must be 0 or more", sigma));
  static const std::vector<std::vector<double>> usual{{1},
                                                      {1, 2, 1},
                                                      {1, 4, 6, 4, 1},
                                                      {2, 7, 14, 18, 14, 7, 2},
                                                      {4, 13, 30, 51, 60, 51, 30, 13, 4}};
  const size_t radius = weights.size() / 2;
  std::vector<double> shape;
  if (sigma == 0 && radius < usual.size()) shape = usual[radius];
  const double deviation = sigma > 0 ? sigma : 0.3 * static_cast<double>(radius) + 0.5;
  while (shape.size() < weights.size()) {
    const double distance =
        (static_cast<double>(shape.size()) - static_cast<double>(radius)) / deviation;
    shape.push_back(std::exp(-distance * distance / 2));
  }
  const double sum = std::accumulate(shape.begin(), shape.end(), 0.0);
  for (size_t index = 0; index < weights.size(); ++index)
    weights[index] = static_cast<float>(shape[index] / sum);
}

bool separate(std::span<const float> weights, std::span<float> across, std::span<float> down) {
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }))
    throw UsageError("the weights of a filter must be finite");
  // If there are factors, the row and the column of the largest weight are such.
  const auto largest = std::ranges::max_element(weights, {}, [](float x) { return std::abs(x); });
  if (*largest == 0) return false;
  const size_t width = across.size();
  const size_t pivot = largest - weights.begin();
  std::ranges::copy(weights.subspan(pivot - pivot % width, width), across.begin());
  for (size_t y = 0; y < down.size(); ++y) down[y] = weights[y * width + pivot % width] / *largest;
  // A few roundings of a float.
  constexpr float kTolerance = 5e-7F;
  for (size_t index = 0; index < weights.size(); ++index) {
    const float error = weights[index] - down[index / width] * across[index % width];
    if (std::abs(error) > kTolerance * std::abs(weights[index])) return false;
  }
  return true;
}

}  // namespace twofold::image::detail
