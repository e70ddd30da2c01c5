#include "kmeans/points.h"

#include <algorithm>
#include <random>

namespace twofold::kmeans {

Points generatePoints(size_t count, size_t features, size_t clouds, uint32_t seed) {
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937 engine(seed);  // NOLINT(bugprone-random-generator-seed)
  const auto fraction = [&] { return static_cast<float>(engine() >> 8) * 0x1p-24F; };
  std::vector<float> middles(clouds * features);
  std::ranges::generate(middles, fraction);
  Points points{features, std::vector<float>(count * features)};
  for (size_t point = 0; point < count; ++point) {
    const size_t cloud = engine() % clouds;
    for (size_t feature = 0; feature < features; ++feature)
      points.values[point * features + feature] =
          middles[cloud * features + feature] + 2 * fraction();
  }
  return points;
}

}  // namespace twofold::kmeans
