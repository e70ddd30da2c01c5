// Between colour spaces, by way of RGB. Scales and coefficients are those of OpenCV.
#pragma once

#include <array>

#include <twofold/image/view.h>

namespace twofold::image {
namespace detail {

using Rgb = Values<3>;

template <class T>
inline constexpr float kHueTurn = std::same_as<T, uint8_t> ? 180 : 360;
template <class T>
inline constexpr float kChromaZero = std::integral<T> ? (kFull<T> + 1) / 2 : 0.5F;

inline float luminance(Rgb rgb) { return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2]; }

/// The least and the most.
template <bool AreUnsigned>
Values<2> extremesOf(Rgb rgb) {
  if constexpr (AreUnsigned) {
    // Their bits have the same order, and a GPU compares three whole numbers at once.
    const auto [red, green, blue] = std::bit_cast<std::array<int, 3>>(rgb);
    return {std::bit_cast<float>(
                __builtin_elementwise_min(__builtin_elementwise_min(red, green), blue)),
            std::bit_cast<float>(
                __builtin_elementwise_max(__builtin_elementwise_max(red, green), blue))};
  }
  return {smaller(smaller(rgb[0], rgb[1]), rgb[2]), larger(larger(rgb[0], rgb[1]), rgb[2])};
}

template <class T, bool IsExact>
Values<3> rgbToHsv(Rgb rgb) {
  // Keeps black and grey from dividing by zero.
  constexpr float kTiny = 1e-18F;
  const auto [red, green, blue] = rgb.values;
  const auto [least, value] = extremesOf<(IsExact && std::is_unsigned_v<T>)>(rgb).values;
  const float range = value - least;
  // Whichever channel is the largest, this over the range is the sixths of a turn from red.
  const float sixths = (green + blue - red) + (value - 2 * least);
  const float fromRed = sixths * roughReciprocal(range * (6 / kHueTurn<T>)+kTiny);
  const float saturation = range * roughReciprocal(__builtin_fabsf(value) * (1 / kFull<T>)+kTiny);
  // What would round to a full turn stays just below zero.
  constexpr float kNear = std::integral<T> ? 0.501F : 0;
  const float backwards = static_cast<float>(fromRed > kNear) * kHueTurn<T> - fromRed;
  return {green < blue ? backwards : fromRed, saturation, value};
}

template <class T>
Rgb hsvToRgb(Values<3> hsv) {
#pragma clang fp reassociate(off)
  // From red, by up to half a turn either way. Any hue wraps round.
  constexpr float kPerHue = 1 / kHueTurn<T>;
  const float turns = hsv[0] * kPerHue - ((hsv[0] * kPerHue + kRounder) - kRounder);
  const float range = hsv[2] * hsv[1] * (1 / kFull<T>);
  const auto lacking = [&](float share) { return hsv[2] - range * within(share, 0, 1); };
  return {lacking(6 * __builtin_fabsf(turns) - 1), lacking(2 - __builtin_fabsf(6 * turns + 1)),
          lacking(2 - __builtin_fabsf(6 * turns - 1))};
}

template <class From, class To, class T, bool IsExact>
struct Conversion {
  static_assert(!std::same_as<T, int16_t>, "int16_t has no white: use as<T>(...) first");
  using Space = To;
  using Storage = T;
  static constexpr bool kIsFlat = false;
  template <class Any>
  static constexpr bool kIsRgb =
      std::same_as<Any, RGB> || std::same_as<Any, BGR> || std::same_as<Any, RGBA>;
  static constexpr Exactness kExactness = (kIsRgb<From> || std::same_as<From, Grey>) && kIsRgb<To>
                                              ? Exactness::LikeOperands
                                              : Exactness::Never;

  static Rgb toRgb(Values<From::kChannels> from) {
    if constexpr (std::same_as<From, HSV>) {
      return hsvToRgb<T>(from);
    } else if constexpr (std::same_as<From, YCrCb>) {
      const float red = from[1] - kChromaZero<T>;
      const float blue = from[2] - kChromaZero<T>;
      return {from[0] + 1.403F * red, from[0] - 0.714F * red - 0.344F * blue,
              from[0] + 1.773F * blue};
    } else if constexpr (std::same_as<From, BGR>) {
      return {from[2], from[1], from[0]};
    } else {
      static_assert(kIsRgb<From> || std::same_as<From, Grey>, "convert knows no such space");
      return {from[0], from[1], from[2]};
    }
  }

  Values<To::kChannels> operator()(Values<From::kChannels> from) const {
    const Rgb rgb = toRgb(from);
    if constexpr (std::same_as<To, HSV>) {
      return rgbToHsv<T, (IsExact && kIsRgb<From>)>(rgb);
    } else if constexpr (std::same_as<To, YCrCb>) {
      const float luma = luminance(rgb);
      return {luma, (rgb[0] - luma) * 0.713F + kChromaZero<T>,
              (rgb[2] - luma) * 0.564F + kChromaZero<T>};
    } else if constexpr (std::same_as<To, Grey>) {
      return {luminance(rgb)};
    } else if constexpr (std::same_as<To, BGR>) {
      return {rgb[2], rgb[1], rgb[0]};
    } else if constexpr (std::same_as<To, RGBA>) {
      return {rgb[0], rgb[1], rgb[2], kFull<T>};
    } else {
      static_assert(std::same_as<To, RGB>, "convert knows no such space");
      return rgb;
    }
  }
};

}  // namespace detail

/// White is kFull of the operand's storage. Alpha is dropped, or added as opaque.
template <class Space, Expression E>
auto convert(const E& operand) {
  if constexpr (std::same_as<Space, typename E::Space>) {
    return detail::toNode(operand);
  } else {
    return detail::point(
        detail::Conversion<typename E::Space, Space, typename E::Storage, E::kTraits.isExact>(),
        operand);
  }
}

}  // namespace twofold::image
