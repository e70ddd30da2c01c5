// Rays against triangles, boxes and spheres: a packet against one shape, or one ray against many.
#pragma once

#include <twofold/rays/geometry.h>

namespace twofold::rays {

/// Whether its numbers are in range, and it has a direction and a length. Others hit nothing.
template <int Width>
Mask<Width> isValid(const Ray<Width>& ray) {
  const Mask<Width> starts = isInRange(ray.origin);
  const Mask<Width> points = isInRange(ray.direction);
  const Floats<Width> speed = largestMagnitude(ray.direction);
  return starts & points & (speed >= 1 / kMaxCoordinate) & (ray.from <= ray.to);
}

/// The map after which a ray is the z axis (Woop, Benthin and Wald). Triangles that share a corner
/// agree on where it lands, so no ray slips between them. As a matrix, it needs no choice of axes
/// for each triangle, and lanes may differ.
template <int Width>
struct Shear {
  Shear() = default;
  explicit Shear(const Ray<Width>& ray) : origin(ray.origin) {
    const Vec3<Width>& along = ray.direction;
    const Floats<Width> largest = largestMagnitude(along);
    const Floats<Width> none = 0;
    const Floats<Width> one = 1;
    const Floats<Width> isX = abs(along.x) == largest ? one : none;
    const Floats<Width> isY = abs(along.y) == largest ? one - isX : none;
    const Vec3<Width> major{isX, isY, one - isX - isY};
    const Vec3<Width> second{major.z, major.x, major.y};
    const Vec3<Width> third{major.y, major.z, major.x};
    z = major * (one / dot(major, along));
    x = second - z * dot(second, along);
    y = third - z * dot(third, along);
  }

  Vec3<Width> origin, x, y, z;
};

/// Where the ray's whole line meets a triangle. The numbers count only in the lanes of `inside`.
template <int Width>
struct Crossing {
  Mask<Width> inside;
  Floats<Width> t, u, v;
};

namespace detail {

/// a * b - c * d with the right sign, however close they are.
template <class Vector>
Vector exactDifference(Vector a, Vector b, Vector c, Vector d) {
  const Vector first = a * b;
  const Vector second = c * d;
  return (first - second) +
         (__builtin_elementwise_fma(a, b, -first) - __builtin_elementwise_fma(c, d, -second));
}

template <class Vector>
auto signsAgree(Vector a, Vector b, Vector c) {
  const Vector least = min(min(a, b), c);
  const Vector most = max(max(a, b), c);
  return (least >= 0.0F) | (most <= 0.0F);
}

}  // namespace detail

/// Edges and corners belong to the triangle, and both of its sides count.
template <int A, int B>
[[gnu::always_inline]] inline Crossing<kWider<A, B>> intersect(const Shear<A>& ray,
                                                               const Triangle<B>& triangle) {
#pragma clang fp contract(off)
  using Numbers = Floats<kWider<A, B>>;
  const auto a = triangle.a - ray.origin;
  const auto b = triangle.b - ray.origin;
  const auto c = triangle.c - ray.origin;
  const Numbers ax = dot(a, ray.x), ay = dot(a, ray.y);
  const Numbers bx = dot(b, ray.x), by = dot(b, ray.y);
  const Numbers cx = dot(c, ray.x), cy = dot(c, ray.y);
  // Rounding can turn a sign into zero, but not over, so this rejects no hit.
  if (!any(detail::signsAgree(cx * by - cy * bx, ax * cy - ay * cx, bx * ay - by * ax))) return {};

  const Numbers atA = detail::exactDifference(cx, by, cy, bx);
  const Numbers atB = detail::exactDifference(ax, cy, ay, cx);
  const Numbers atC = detail::exactDifference(bx, ay, by, ax);
  const Numbers area = atA + atB + atC;
  const Numbers scale = 1.0F / area;
  const Numbers u = atB * scale;
  const Numbers v = atC * scale;
  const auto agree = detail::signsAgree(atA, atB, atC);
  // A smaller area has no finite inverse.
  const auto hasArea = abs(area) >= std::numeric_limits<float>::min();
  const Mask<kWider<A, B>> inside = agree & hasArea;
  return {inside, atA * scale * dot(a, ray.z) + u * dot(b, ray.z) + v * dot(c, ray.z), u, v};
}

/// More than the tests of a box and of a triangle can err together, as a share of the coordinates.
inline constexpr float kMargin = 0x1p-19F;

/// A box around the triangle that never hides a hit from Slabs.
inline Box<> paddedBox(const Triangle<>& triangle) {
  Box<> box{triangle.a, triangle.a};
  box.include(triangle.b);
  box.include(triangle.c);
  const float margin = max(largestMagnitude(box.low), largestMagnitude(box.high)) * kMargin;
  return {box.low - Vec3<>{margin, margin, margin}, box.high + Vec3<>{margin, margin, margin}};
}

/// A ray, prepared for boxes. They count as larger by the margin for the ray's origin, which costs
/// nothing for each box. The two margins also settle rays that lie in a box's face.
template <int Width>
struct Slabs {
  Slabs() = default;
  explicit Slabs(const Ray<Width>& ray) : Slabs(ray.origin, inverseOf(ray.direction)) {}
  Slabs(const Vec3<Width>& origin, const Vec3<Width>& inverseDirection)
      : inverse(inverseDirection) {
    const Floats<Width> margin = largestMagnitude(origin) * kMargin;
    atLow = (Vec3<Width>{-margin, -margin, -margin} - origin) * inverse;
    atHigh = (Vec3<Width>{margin, margin, margin} - origin) * inverse;
  }

  /// A ray parallel to an axis strays from it, by far less than the margin.
  static Vec3<Width> inverseOf(const Vec3<Width>& direction) {
    const Floats<Width> least = largestMagnitude(direction) * 0x1p-40F;
    const auto invert = [&](Floats<Width> part) {
      return 1.0F / (abs(part) < least ? least : part);
    };
    return {invert(direction.x), invert(direction.y), invert(direction.z)};
  }

  Vec3<Width> inverse, atLow, atHigh;
};

/// The part of the ray's line that lies in a box. It has none if it leaves before it enters.
template <int Width>
struct Passage {
  Floats<Width> enters, leaves;
};

template <int A, int B>
[[gnu::always_inline]] inline Passage<kWider<A, B>> intersect(const Slabs<A>& ray,
                                                              const Box<B>& box) {
  const auto at = [&](const Vec3<B>& corner, const Vec3<A>& offset) {
    return Vec3<kWider<A, B>>{multiplyAdd(corner.x, ray.inverse.x, offset.x),
                              multiplyAdd(corner.y, ray.inverse.y, offset.y),
                              multiplyAdd(corner.z, ray.inverse.z, offset.z)};
  };
  const auto low = at(box.low, ray.atLow);
  const auto high = at(box.high, ray.atHigh);
  return {max(max(min(low.x, high.x), min(low.y, high.y)), min(low.z, high.z)),
          min(min(max(low.x, high.x), max(low.y, high.y)), max(low.z, high.z))};
}

/// The first t on the surface, or infinity.
template <int A, int B>
Floats<kWider<A, B>> intersect(const Ray<A>& ray, const Sphere<B>& sphere) {
  using Numbers = Floats<kWider<A, B>>;
  const auto toCentre = sphere.centre - ray.origin;
  const auto scale = 1.0F / dot(ray.direction, ray.direction);
  const Numbers closest = dot(toCentre, ray.direction) * scale;
  // From the closest point, since the textbook's discriminant loses a small, far sphere.
  const auto aside = toCentre - ray.direction * closest;
  const Numbers half = sqrt((sphere.radius * sphere.radius - dot(aside, aside)) * scale);
  const Numbers t = closest - half >= ray.from ? closest - half : closest + half;
  return ((t >= ray.from) & (t <= ray.to)) ? t : Numbers(kInfinity);
}

}  // namespace twofold::rays
