// Shapes in 1, 4 or 8 lanes. An array of Box<1> is an array of structures, and a Box<8> is eight
// boxes, packed. Where two widths meet, the single shape goes with every lane of the other.
#pragma once

#include <algorithm>

#include <twofold/rays/simd.h>

namespace twofold::rays {

template <int A, int B>
  requires(A == B || A == 1 || B == 1)
inline constexpr int kWider = std::max(A, B);

/// Triangles and rays with a larger coordinate hit nothing, since products would overflow.
inline constexpr float kMaxCoordinate = 1e12F;
inline constexpr uint32_t kNoTriangle = UINT32_MAX;

template <int Width = 1>
struct Vec3 {
  Floats<Width> x, y, z;
};

template <int Width>
Vec3<Width> spread(const Vec3<>& vector) {
  return {Floats<Width>(vector.x), Floats<Width>(vector.y), Floats<Width>(vector.z)};
}

template <int A, int B>
Vec3<kWider<A, B>> operator+(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}

template <int A, int B>
Vec3<kWider<A, B>> operator-(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

template <int A, int B>
Vec3<kWider<A, B>> operator*(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z};
}

template <int Width, class Factor>
Vec3<kWider<Width, kWidthOf<Factor>>> operator*(const Vec3<Width>& vector, const Factor& factor) {
  return {vector.x * factor, vector.y * factor, vector.z * factor};
}

template <int A, int B>
Floats<kWider<A, B>> dot(const Vec3<A>& a, const Vec3<B>& b) {
  return multiplyAdd(a.x, b.x, multiplyAdd(a.y, b.y, a.z * b.z));
}

template <int A, int B>
Vec3<kWider<A, B>> cross(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <int Width>
Floats<Width> largestMagnitude(const Vec3<Width>& vector) {
  return max(max(abs(vector.x), abs(vector.y)), abs(vector.z));
}

/// False for NaN too.
template <int Width>
Mask<Width> isInRange(const Vec3<Width>& vector) {
  const Vec3<Width> size{abs(vector.x), abs(vector.y), abs(vector.z)};
  return (size.x <= kMaxCoordinate) & (size.y <= kMaxCoordinate) & (size.z <= kMaxCoordinate);
}

template <int Width>
Floats<Width> length(const Vec3<Width>& vector) {
  return sqrt(dot(vector, vector));
}

template <int Width>
Vec3<Width> normalised(const Vec3<Width>& vector) {
  return vector * (1.0F / length(vector));
}

template <int Width = 1>
struct Box {
  static Box empty() {
    return {spread<Width>({kInfinity, kInfinity, kInfinity}),
            spread<Width>({-kInfinity, -kInfinity, -kInfinity})};
  }
  void include(const Vec3<Width>& point) {
    low = {min(point.x, low.x), min(point.y, low.y), min(point.z, low.z)};
    high = {max(point.x, high.x), max(point.y, high.y), max(point.z, high.z)};
  }

  Vec3<Width> low, high;
};

template <int Width = 1>
struct Triangle {
  Vec3<Width> a, b, c;
};

template <int Width = 1>
struct Sphere {
  Vec3<Width> centre;
  Floats<Width> radius;
};

/// The points origin + t * direction, for t from `from` to `to`, both included.
template <int Width = 1>
struct alignas(16) alignas(Floats<Width>) Ray {
  Vec3<Width> origin;
  Floats<Width> from = 0;
  Vec3<Width> direction;
  Floats<Width> to = kInfinity;
};

/// The point a + u * (b - a) + v * (c - a) of a triangle, or as it starts, a miss.
template <int Width = 1>
struct alignas(16) alignas(Floats<Width>) Hit {
  Floats<Width> t = kInfinity;
  Floats<Width> u = 0;
  Floats<Width> v = 0;
  Uints<Width> triangle = kNoTriangle;
};

}  // namespace twofold::rays
