// Numbers in 1, 4 or 8 lanes. One lane is a plain number; more are the compiler's vectors, which
// have the same operators, `?:` included.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include <twofold/offload/item.h>

// Files without kernels may use these shapes too.
#ifdef TWOFOLD_OFFLOAD
#define TWOFOLD_RAYS_ON_GPU TWOFOLD_ON_GPU
#else
#define TWOFOLD_RAYS_ON_GPU false
#endif

namespace twofold::rays {
namespace detail {

template <class T, int Width>
struct Lanes {
  static_assert(Width == 4 || Width == 8, "a width is 1, 4 or 8");
  using Type = T __attribute__((ext_vector_type(Width)));
};

template <class T>
struct Lanes<T, 1> {
  using Type = T;
};

}  // namespace detail

template <int Width>
using Floats = detail::Lanes<float, Width>::Type;
template <int Width>
using Ints = detail::Lanes<int32_t, Width>::Type;
template <int Width>
using Uints = detail::Lanes<uint32_t, Width>::Type;
/// What comparisons give. Combine them with `&`, `|` and `!`.
template <int Width>
using Mask = decltype(Floats<Width>() < Floats<Width>());

template <class Vector>
inline constexpr int kWidthOf = sizeof(Vector) < 16 ? 1 : sizeof(Vector) / 4;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// For numbers below 2^31.
template <class Vector>
auto toFloats(Vector numbers) {
  constexpr int kWidth = kWidthOf<Vector>;
  if constexpr (kWidth == 1) {
    return static_cast<float>(numbers);
  } else {
    return __builtin_convertvector(__builtin_convertvector(numbers, Ints<kWidth>), Floats<kWidth>);
  }
}

/// A bit for each lane.
template <class Vector>
uint32_t bitsOf(Vector mask) {
  if constexpr (kWidthOf<Vector> == 1) {
    return mask != 0;
  } else if (TWOFOLD_RAYS_ON_GPU) {
    uint32_t bits = 0;
    for (int lane = 0; lane < kWidthOf<Vector>; ++lane) bits |= mask[lane] & (1U << lane);
    return bits;
  } else {
    using Bits = bool __attribute__((ext_vector_type(8)));
    const auto eight = __builtin_shufflevector(mask, Vector(0), 0, 1, 2, 3, 4, 5, 6, 7);
    return __builtin_bit_cast(uint8_t, __builtin_convertvector(eight < 0, Bits));
  }
}

template <class Vector>
bool any(Vector mask) {
  return bitsOf(mask) != 0;
}

// One instruction on each processor. Both give `b` if `a` is NaN.
template <class Vector>
Vector min(Vector a, Vector b) {
  if (TWOFOLD_RAYS_ON_GPU) return __builtin_elementwise_minnum(a, b);
  return a < b ? a : b;
}

template <class Vector>
Vector max(Vector a, Vector b) {
  if (TWOFOLD_RAYS_ON_GPU) return __builtin_elementwise_maxnum(a, b);
  return a > b ? a : b;
}

template <class Vector>
float largestLane(Vector values) {
  if constexpr (kWidthOf<Vector> == 4) {
    const Vector pairs = max(values, Vector(values.zwxy));
    return max(pairs.x, pairs.y);
  } else {
    return largestLane(max(Floats<4>(values.lo), Floats<4>(values.hi)));
  }
}

template <class Vector>
Vector abs(Vector value) {
  return __builtin_elementwise_abs(value);
}

template <class Vector>
Vector sqrt(Vector value) {
  return __builtin_elementwise_sqrt(value);
}

template <class Vector>
Vector floor(Vector value) {
  return __builtin_elementwise_floor(value);
}

/// Rounds alike wherever it is used, which the compiler's own contraction does not promise.
template <class A, class B, class C>
auto multiplyAdd(A a, B b, C c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  using Vector = decltype(a * b + c);
  return __builtin_elementwise_fma(Vector(a), Vector(b), Vector(c));
#else
  const auto product = a * b;
  return product + c;
#endif
}

template <class Vector>
struct OnCircle {
  Vector cosine, sine;
};

/// To 1e-6, and unlike <cmath> with the same bits on every processor and at every width.
template <class Vector>
OnCircle<Vector> onCircle(Vector turns) {
  const Vector half = (turns - floor(turns + 0.5F)) * 3.14159265F;
  Vector cosine = 1;
  Vector sine = 1;
  for (int power = 12; power > 0; power -= 2) {
    cosine = 1.0F - cosine * half * half * (1 / static_cast<float>(power * (power - 1)));
    sine = 1.0F - sine * half * half * (1 / static_cast<float>(power * (power + 1)));
  }
  sine *= half;
  return {cosine * cosine - sine * sine, 2.0F * sine * cosine};
}

}  // namespace twofold::rays
