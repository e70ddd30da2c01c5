// One ray against four or eight boxes at a time, which keeps a CPU's lanes busy when neighbouring
// rays go different ways.
#pragma once

#include <twofold/rays/intersections.h>
#include <twofold/rays/nodes.h>

namespace twofold::rays {
namespace detail {

/// The ray's direction tells which plane of a slab comes first, so boxes need no sorting.
template <int Width>
class OrderedSlab {
 public:
  OrderedSlab(uint32_t axis, float inverse, float atLow, float atHigh)
      : inverse_(inverse),
        atFront_(inverse < 0 ? atHigh : atLow),
        atBack_(inverse < 0 ? atLow : atHigh),
        front_((inverse < 0 ? 3 + axis : axis) * sizeof(Floats<Width>)),
        back_((inverse < 0 ? axis : 3 + axis) * sizeof(Floats<Width>)) {}

  Floats<Width> enters(const Box<Width>& boxes) const {
    return multiplyAdd(planes(boxes, front_), inverse_, atFront_);
  }
  Floats<Width> leaves(const Box<Width>& boxes) const {
    return multiplyAdd(planes(boxes, back_), inverse_, atBack_);
  }

 private:
  static Floats<Width> planes(const Box<Width>& boxes, size_t offset) {
    return *reinterpret_cast<const Floats<Width>*>(reinterpret_cast<const char*>(&boxes) + offset);
  }

  float inverse_, atFront_, atBack_;
  size_t front_, back_;
};

/// Shortens the ray to the best hit.
[[gnu::always_inline]] inline void visitWideLeaf(const BvhView& tree, Link leaf,
                                                 const Shear<1>& shear, Ray<>& ray, Hit<>& hit) {
  const auto* next =
      static_cast<const LeafTriangles<kWideLeaf>*>(tree.triangles) + firstInLeaf(leaf);
#pragma nounroll
  for (uint32_t left = countInLeaf(leaf); left != 0; --left, ++next) {
    const auto [inside, t, u, v] = intersect(shear, next->corners);
    for (uint32_t lanes = bitsOf(inside & (t >= ray.from) & (t <= ray.to)); lanes != 0;
         lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      if (t[lane] < ray.to || (t[lane] == ray.to && next->number[lane] < hit.triangle)) {
        hit = {t[lane], u[lane], v[lane], next->number[lane]};
        ray.to = hit.t;
      }
    }
  }
}

}  // namespace detail

/// Adds the nodes and leaves that it visits to `visits`.
template <int Width>
Hit<> walkWide(const BvhView& tree, Ray<> ray, Query query, uint32_t& visits) {
  struct Waiting {
    Link link;
    float enters;
  };

  Hit<> hit;
  if (!isValid(ray)) return hit;
  const Shear<1> shear(ray);
  const Slabs<1> slabs(ray);
  const detail::OrderedSlab<Width> x(0, slabs.inverse.x, slabs.atLow.x, slabs.atHigh.x);
  const detail::OrderedSlab<Width> y(1, slabs.inverse.y, slabs.atLow.y, slabs.atHigh.y);
  const detail::OrderedSlab<Width> z(2, slabs.inverse.z, slabs.atLow.z, slabs.atHigh.z);
  std::array<Waiting, kMaxDepth*(Width - 1) + 1> stack;
  uint32_t top = 0;
  Link at = kRoot;
  while (true) {
    ++visits;
    if (isLeaf(at)) {
      detail::visitWideLeaf(tree, at, shear, ray, hit);
      if (query == Query::Any && hit.triangle != kNoTriangle) return hit;
    } else {
      const auto& [boxes, children] = static_cast<const WideNode<Width>*>(tree.nodes)[at];
      const Floats<Width> enters =
          max(max(x.enters(boxes), y.enters(boxes)), max(z.enters(boxes), Floats<Width>(ray.from)));
      const Floats<Width> leaves =
          min(min(x.leaves(boxes), y.leaves(boxes)), min(z.leaves(boxes), Floats<Width>(ray.to)));
      if (uint32_t lanes = bitsOf(enters <= leaves); lanes != 0) {
        const auto lowestOf = [&](uint32_t bits) {
          const int lane = std::countr_zero(bits);
          return Waiting{children[lane], enters[lane]};
        };
        Waiting nearest = lowestOf(lanes);
        for (const uint32_t bottom = top; (lanes &= lanes - 1) != 0;) {
          Waiting other = lowestOf(lanes);
          if (other.enters < nearest.enters) std::swap(other, nearest);
          uint32_t place = top++;
          for (; place > bottom && stack[place - 1].enters < other.enters; --place)
            stack[place] = stack[place - 1];
          stack[place] = other;
        }
        at = nearest.link;
        continue;
      }
    }
    do {
      if (top == 0) return hit;
    } while (stack[--top].enters > ray.to);
    at = stack[top].link;
  }
}

}  // namespace twofold::rays
