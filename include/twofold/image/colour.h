// Colour spaces, and the types in which channels are stored.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <limits>

#include <twofold/offload/item.h>

namespace twofold::image {

struct Grey {
  static constexpr int kChannels = 1;
};
struct RGB {
  static constexpr int kChannels = 3;
};
/// OpenCV's order.
struct BGR {
  static constexpr int kChannels = 3;
};
struct RGBA {
  static constexpr int kChannels = 4;
};
/// A full turn of hue is 180 in uint8_t, and otherwise 360.
struct HSV {
  static constexpr int kChannels = 3;
};
/// As in JPEG: BT.601 over the full range.
struct YCrCb {
  static constexpr int kChannels = 3;
};

/// A float holds each of these exactly.
template <class T>
concept Storable = std::same_as<T, uint8_t> || std::same_as<T, uint16_t> ||
                   std::same_as<T, int16_t> || std::same_as<T, float>;

/// The value of white.
template <Storable T>
inline constexpr float kFull = std::integral<T> ? std::numeric_limits<T>::max() : 1;

namespace detail {

// Each is one instruction on either agent, and gives `other` if `value` is NaN.
inline float larger(float value, float other) {
  if (TWOFOLD_ON_GPU) return __builtin_fmaxf(value, other);
  return value > other ? value : other;
}
inline float smaller(float value, float other) {
  if (TWOFOLD_ON_GPU) return __builtin_fminf(value, other);
  return value < other ? value : other;
}
inline float within(float value, float low, float high) {
  return smaller(larger(value, low), high);
}

/// Within a unit in the last place, for normal numbers. A GPU's division takes ten instructions.
inline float roughReciprocal(float value) {
  if (TWOFOLD_ON_GPU) return offload::detail::twofoldGpuReciprocal(value);
  return 1 / value;
}

// A sum with this has no bits for a fraction, so its low bits hold the nearest whole number. GPUs
// add eight times as fast as they convert, and SSE2 cannot round at all.
inline constexpr float kRounder = 0x1.8p23F;

/// Of a number below 2^22.
inline float nearest(float value) {
#pragma clang fp reassociate(off)
  return (value + kRounder) - kRounder;
}

/// `IsExact` promises that T holds the value as it is.
template <Storable T, bool IsExact = false>
T toStorage(float value) {
  if constexpr (!std::integral<T>) {
    return value;
  } else if constexpr (IsExact) {
    return static_cast<T>(std::bit_cast<uint32_t>(value + kRounder));
  } else {
    // The bits keep growing with the value, and x86 clamps whole numbers as it packs them.
    constexpr int kLeast = std::numeric_limits<T>::min();
    const int whole =
        std::bit_cast<int>(larger(value, kLeast) + kRounder) - std::bit_cast<int>(kRounder);
    return static_cast<T>(std::clamp<int>(whole, kLeast, std::numeric_limits<T>::max()));
  }
}

}  // namespace detail

template <class Space, Storable T = uint8_t>
struct Colour {
  Colour() = default;
  /// Rounds and saturates.
  template <class... Numbers>
    requires(sizeof...(Numbers) == Space::kChannels && (std::is_arithmetic_v<Numbers> && ...))
  Colour(Numbers... numbers) : channels{detail::toStorage<T>(static_cast<float>(numbers))...} {}

  T& operator[](int channel) { return channels[channel]; }
  const T& operator[](int channel) const { return channels[channel]; }
  bool operator==(const Colour&) const = default;

  T channels[Space::kChannels];
};

}  // namespace twofold::image
