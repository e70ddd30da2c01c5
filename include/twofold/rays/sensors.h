// What sends rays out. Directions have length 1, so a hit's t is a distance. Up is y.
#pragma once

#include <twofold/rays/geometry.h>

namespace twofold::rays {

/// A pinhole with square pixels.
struct Camera {
  /// `x` and `y` go from 0 to 1, starting at the top left; `aspect` is width over height.
  template <int Width>
  Ray<Width> rayAt(Floats<Width> x, Floats<Width> y, float aspect) const {
    const Vec3<> forward = normalised(target - eye);
    const bool isVertical = abs(forward.y) > 0.9999F;
    const Vec3<> right =
        normalised(cross(forward, isVertical ? Vec3<>{0, 0, -1} : Vec3<>{0, 1, 0}));
    const auto [cosine, sine] = onCircle(degrees / 720);
    const float height = 2 * sine / cosine;
    return {.origin = spread<Width>(eye),
            .direction = normalised(forward + right * ((x - 0.5F) * (height * aspect)) +
                                    cross(right, forward) * ((0.5F - y) * height))};
  }

  Vec3<> eye{0, 0, 1};
  Vec3<> target{0, 0, 0};
  /// From the top of the picture to its bottom.
  float degrees = 40;
};

/// A fan of beams that turns once, from +x towards +z. Rows are beams, and columns steps.
struct Lidar {
  template <int Width>
  Ray<Width> rayAt(Floats<Width> x, Floats<Width> y, float /*aspect*/) const {
    const auto around = onCircle(x);
    const auto up = onCircle((topDegrees + y * (bottomDegrees - topDegrees)) / 360.0F);
    return {.origin = spread<Width>(position),
            .direction = normalised(
                Vec3<Width>{around.cosine * up.cosine, up.sine, around.sine * up.cosine}),
            .to = Floats<Width>(range)};
  }

  Vec3<> position{0, 0, 0};
  float topDegrees = 15;
  float bottomDegrees = -25;
  float range = kInfinity;
};

}  // namespace twofold::rays
