#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace twofold::kmeans {

struct Points {
  size_t features = 0;
  /// One point after the other.
  std::vector<float> values;

  size_t count() const { return values.size() / features; }
  std::span<const float> operator[](size_t point) const {
    return std::span(values).subspan(point * features, features);
  }
};

/// Overlapping clouds, which take k-means some iterations to tell apart. The same everywhere.
Points generatePoints(size_t count, size_t features, size_t clouds, uint32_t seed);

}  // namespace twofold::kmeans
