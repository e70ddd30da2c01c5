// tinyobjloader's own cutting fills the dents of some polygons, and drops others.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include <twofold/rays/geometry.h>

namespace twofold::rays {

/// Cuts n corners into n - 2 triangles, by clipping ears. A convex polygon gives the usual fan.
class EarClipper {
 public:
  using Ear = std::array<size_t, 3>;

  explicit EarClipper(std::span<const Vec3<>> corners) : left_(corners.size()) {
    std::iota(left_.begin(), left_.end(), 0);
    Vec3<> normal{};
    for (size_t index = 2; index < corners.size(); ++index)
      normal = normal + cross(corners[index - 1] - corners[0], corners[index] - corners[0]);
    // Seen along the normal's longest axis, the corners go anticlockwise.
    const float largest = largestMagnitude(normal);
    const auto sign = [](float part) { return part < 0 ? -1.0 : 1.0; };
    for (const auto& [x, y, z] : corners) {
      points_.push_back(abs(normal.x) == largest   ? Point{y * sign(normal.x), z}
                        : abs(normal.y) == largest ? Point{z * sign(normal.y), x}
                                                   : Point{x * sign(normal.z), y});
    }
  }

  bool isDone() const { return left_.size() < 3; }

  Ear clip() {
    size_t tried = 0;
    while (tried < left_.size() && !isEar(earAt(start_ + tried))) ++tried;
    if (tried == left_.size()) tried = flattest();
    const Ear ear = earAt(start_ + tried);
    const size_t tip = (start_ + tried + 1) % left_.size();
    left_.erase(left_.begin() + static_cast<ptrdiff_t>(tip));
    start_ = tip + left_.size() - 1;
    return ear;
  }

 private:
  using Point = std::array<double, 2>;

  Ear earAt(size_t first) const {
    const size_t count = left_.size();
    return {left_[first % count], left_[(first + 1) % count], left_[(first + 2) % count]};
  }

  double turn(const Ear& corners) const {
    const Point& a = points_[corners[0]];
    const Point& b = points_[corners[1]];
    const Point& c = points_[corners[2]];
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  }

  bool isEar(const Ear& ear) const {
    const auto liesIn = [&](size_t other) {
      const auto [a, b, c] = ear;
      // A polygon that goes around a hole meets itself.
      const Point& point = points_[other];
      return turn({a, b, other}) >= 0 && turn({b, c, other}) >= 0 && turn({c, a, other}) >= 0 &&
             point != points_[a] && point != points_[b] && point != points_[c];
    };
    return turn(ear) > 0 && std::ranges::none_of(left_, liesIn);
  }

  /// For a polygon without an ear, which has no area or crosses itself.
  size_t flattest() const {
    size_t best = 0;
    for (size_t step = 1; step < left_.size(); ++step) {
      if (abs(turn(earAt(start_ + step))) < abs(turn(earAt(start_ + best)))) best = step;
    }
    return best;
  }

  std::vector<Point> points_;
  std::vector<size_t> left_;
  size_t start_ = 0;
};

}  // namespace twofold::rays
