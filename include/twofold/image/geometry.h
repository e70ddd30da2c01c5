// Geometric operators. The centre of the pixel (x, y) has just these coordinates.
#pragma once

#include <cmath>
#include <numbers>

#include <twofold/image/view.h>

namespace twofold::image {

enum class Sampling : uint8_t { Linear, Nearest };

struct Position {
  float x, y;
};

/// A projective map from a pixel of the result to its place in the source. With the last row
/// {0, 0, 1} it is affine.
struct Homography {
  Position operator()(float x, float y) const {
    const auto row = [&](int i) { return matrix[i][0] * x + matrix[i][1] * y + matrix[i][2]; };
    const float scale = 1 / row(2);
    return {row(0) * scale, row(1) * scale};
  }

  float matrix[3][3];
};

namespace detail {

template <int Channels>
Values<Channels> mix(const Values<Channels>& from, const Values<Channels>& to, float share) {
  return valuesOf<Channels>([&](int c) { return (to[c] - from[c]) * share + from[c]; });
}

struct Scaling {
  Position operator()(float x, float y) const {
    return {(x + 0.5F) * across - 0.5F, (y + 0.5F) * down - 0.5F};
  }

  float across, down;
};

template <Sampling How, class Map, class Source>
struct Warp {
  using Node = Warp;
  using Space = Source::Space;
  using Storage = Source::Storage;
  using Value = Values<Space::kChannels>;
  static constexpr Traits kTraits{.isFlat = false, .hasWarp = true};
  /// It stays within half a pixel of the source, and so needs no branches.
  static constexpr bool kOnlyScales = std::same_as<Map, Scaling>;

  template <class S>
  struct State {
    Strip strip;
    int y;
  };

  Size size() const { return extent; }
  const Context* context() const { return source.context(); }
  auto lower(Evaluation& evaluation, bool /*atSamePlace*/) const {
    return Warp<How, Map, Lowered<Source>>{source.lower(evaluation, false), map, border, extent,
                                           sourceExtent};
  }
  template <class S>
  void start(State<S>& /*state*/, Strip /*strip*/, int /*y*/) const {}
  template <class S>
  void load(State<S>& state, Strip strip, int y) const {
    state = {strip, y};
  }
  template <class S>
  Value at(const State<S>& state, int lane) const {
    const int x = state.strip.x + lane;
    if constexpr (S::kHalo != 0) return sample(fold(x, extent.width, state.strip.border), state.y);
    return sample(std::min(x, extent.width - 1), state.y);
  }

  Value sample(int x, int y) const {
    Position place = map(static_cast<float>(x), static_cast<float>(y));
    // Far enough to be outside of any image. NaN goes there too.
    constexpr float kFar = 0x1p21F;
    if constexpr (!kOnlyScales)
      place = {within(place.x, -kFar, kFar), within(place.y, -kFar, kFar)};
    if constexpr (How == Sampling::Nearest)
      return fetch(floorOf(place.x + 0.5F), floorOf(place.y + 0.5F));
    const int left = floorOf(place.x);
    const int top = floorOf(place.y);
    const float below = place.y - static_cast<float>(top);
    return mix(mix(fetch(left, top), fetch(left, top + 1), below),
               mix(fetch(left + 1, top), fetch(left + 1, top + 1), below),
               place.x - static_cast<float>(left));
  }

  static int floorOf(float value) {
    const int whole = static_cast<int>(value);
    return whole - (value < static_cast<float>(whole) ? 1 : 0);
  }

  Value fetch(int x, int y) const {
    const auto [width, height] = sourceExtent;
    if constexpr (kOnlyScales)
      return source.sample(std::clamp(x, 0, width - 1), std::clamp(y, 0, height - 1));
    if (!isInside(x, width) || !isInside(y, height)) {
      if (border.mode == Border::Constant)
        return valuesOf<Space::kChannels>([&](int /*channel*/) { return border.value; });
      x = foldFromAfar(x, width);
      y = foldFromAfar(y, height);
    }
    return source.sample(x, y);
  }

  int foldFromAfar(int position, int length) const {
    const int period = std::max(2 * length - (border.mode == Border::Mirror ? 2 : 0), 1);
    return fold(border.mode == Border::Replicate ? position : position % period, length,
                border.mode);
  }

  Source source;
  Map map;
  Border border;
  Size extent, sourceExtent;
};

}  // namespace detail

/// `map(x, y)` gives the Position in the source of each pixel of the result: a Homography, or a
/// function of your own.
template <Sampling How = Sampling::Linear, Expression E, class Map>
auto warp(const E& operand, Size size, const Map& map, Border border = Border::Constant) {
  detail::requireValid(size);
  // Only point operators are cheap enough to be computed again for each sample.
  const auto source = detail::sharedIf<(E::kTraits.hasFilter || E::kTraits.hasWarp)>(operand);
  return detail::Warp<How, Map, std::remove_const_t<decltype(source)>>{source, map, border, size,
                                                                       operand.size()};
}

/// Anticlockwise about the centre. The size stays.
template <Sampling How = Sampling::Linear>
auto rotate(const Expression auto& operand, double degrees, Border border = Border::Constant) {
  detail::require(std::isfinite(degrees), "the angle of a rotation must be finite");
  const Size size = operand.size();
  const auto cosine = static_cast<float>(std::cos(degrees * std::numbers::pi / 180));
  const auto sine = static_cast<float>(std::sin(degrees * std::numbers::pi / 180));
  const Position centre{static_cast<float>(size.width - 1) / 2,
                        static_cast<float>(size.height - 1) / 2};
  const auto turn = [=](float x, float y) {
    x -= centre.x;
    y -= centre.y;
    return Position{cosine * x - sine * y + centre.x, sine * x + cosine * y + centre.y};
  };
  return warp<How>(operand, size, turn, border);
}

}  // namespace twofold::image
