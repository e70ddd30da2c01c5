// Ways through a tree whose nodes have four or eight boxes, which are tested at once. They keep a
// CPU's lanes busy even when neighbouring rays go different ways.
#pragma once

#include <twofold/rays/probe.h>
#include <twofold/rays/records.h>

namespace twofold::rays {
namespace detail {

template <int Width>
class WideTree {
 public:
  explicit WideTree(const BvhView& tree) : tree_(tree) {}

  const WideNode<Width>& node(Link link) const {
    return static_cast<const WideNode<Width>*>(tree_.nodes)[link];
  }
  std::span<const LeafTriangles<kWideLeaf>> leaf(Link link) const {
    return {static_cast<const LeafTriangles<kWideLeaf>*>(tree_.triangles) + firstInLeaf(link),
            countInLeaf(link)};
  }

  /// Also asks for the child's cache lines, all at once.
  Link child(Link parent, int lane) const {
    const Link link = node(parent).children[lane];
    if (!TWOFOLD_RAYS_ON_GPU) prefetch(link);
    return link;
  }

  [[gnu::always_inline]] void prefetch(Link link) const {
    const void* const triangles = leaf(link).data();
    const void* const boxes = static_cast<const WideNode<Width>*>(tree_.nodes) + link;
    const void* const start = __builtin_unpredictable(isLeaf(link)) ? triangles : boxes;
    for (size_t offset = 0; offset < sizeof(WideNode<Width>); offset += 64)
      __builtin_prefetch(static_cast<const char*>(start) + offset);
  }

 private:
  BvhView tree_;
};

/// The sign of a direction tells which plane of a slab comes first, so boxes need no sorting. It
/// enters as one ray does and leaves as another of the same signs, and so covers all between them.
template <int Width>
class OrderedSlabs {
 public:
  OrderedSlabs() = default;
  [[gnu::always_inline]] OrderedSlabs(const Slabs<1>& early, const Slabs<1>& late)
      : front_{planeOf<&Vec3<>::x>(early, 0, true), planeOf<&Vec3<>::y>(early, 1, true),
               planeOf<&Vec3<>::z>(early, 2, true)},
        back_{planeOf<&Vec3<>::x>(late, 0, false), planeOf<&Vec3<>::y>(late, 1, false),
              planeOf<&Vec3<>::z>(late, 2, false)} {}

  /// Tells which boxes it enters, and where.
  [[gnu::always_inline]] Mask<Width> test(const Box<Width>& boxes, Floats<Width> from,
                                          Floats<Width> to, Floats<Width>& enters) const {
    const auto at = [&](const Plane& plane) {
      const char* field = reinterpret_cast<const char*>(&boxes) + plane.offset;
      return multiplyAdd(*reinterpret_cast<const Floats<Width>*>(field), plane.inverse,
                         plane.atZero);
    };
    enters = max(max(at(front_[0]), at(front_[1])), max(at(front_[2]), from));
    return enters <= min(min(at(back_[0]), at(back_[1])), min(at(back_[2]), to));
  }

 private:
  struct Plane {
    float inverse, atZero;
    size_t offset;
  };

  template <float Vec3<>::* Part>
  static Plane planeOf(const Slabs<1>& ray, uint32_t axis, bool isFront) {
    const bool isHigh = (ray.inverse.*Part < 0) == isFront;
    return {ray.inverse.*Part, isHigh ? ray.atHigh.*Part : ray.atLow.*Part,
            (isHigh ? 3 + axis : axis) * sizeof(Floats<Width>)};
  }

  std::array<Plane, 3> front_, back_;
};

/// One valid ray, against all boxes of a node or several triangles at a time.
template <int Width>
struct LoneProbe {
  [[gnu::always_inline]] uint32_t visit(const Box<Width>& boxes, Floats<Width>& enters) const {
    return bitsOf(slabs.test(boxes, from, to, enters));
  }

  /// True if it has a hit.
  [[gnu::always_inline]] bool visit(const LeafTriangles<kWideLeaf>& block) {
    const auto [inside, t, u, v] = intersect(shear, block.corners);
    for (uint32_t lanes = bitsOf(inside & (t >= from) & (t <= to)); lanes != 0;
         lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      if (t[lane] < to || (t[lane] == to && block.number[lane] < hit.triangle)) {
        hit = {t[lane], u[lane], v[lane], block.number[lane]};
        to = hit.t;
      }
    }
    return hit.triangle != kNoTriangle;
  }

  OrderedSlabs<Width> slabs;
  Shear<1> shear;
  float from, to;
  Hit<> hit;
};

/// A packet from one point. Its hull stands in for the rays at boxes.
template <int Width>
struct BeamProbe {
  [[gnu::always_inline]] uint32_t visit(const Box<Width>& boxes, Floats<Width>& enters) const {
    uint32_t entered = bitsOf(hull.test(boxes, 0, to, enters));
    if (std::popcount(entered) < Width / 2) return entered;
    // So many may be small enough to lie between the rays.
    for (uint32_t lanes = entered; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      entered ^= uint32_t{!rays.enters(laneOf(boxes, lane))} << lane;
    }
    return entered;
  }

  /// True if Query::Any is answered.
  [[gnu::always_inline]] bool visit(const LeafTriangles<kWideLeaf>& block) {
#pragma nounroll
    for (int lane = 0; lane < kWideLeaf; ++lane) {
      if (rays.test(laneOf(block.corners, lane), block.number[lane])) return true;
    }
    to = largestLane(rays.to());
    return false;
  }

  OrderedSlabs<Width> hull;
  Probe<Width> rays;
  float to;
};

// These two give the number of nodes and leaves that they visited.

template <int Width>
[[gnu::always_inline]] inline uint32_t walkToNearest(const WideTree<Width>& tree, auto& probe) {
  struct Waiting {
    Link link;
    float enters;
  };

  std::array<Waiting, kMaxDepth*(Width - 1) + 1> stack;
  uint32_t top = 0;
  Link at = kRoot;
  for (uint32_t visits = 1;; ++visits) {
    if (Floats<Width> enters; isLeaf(at)) {
#pragma nounroll
      for (const auto& block : tree.leaf(at)) probe.visit(block);
    } else if (uint32_t lanes = probe.visit(tree.node(at).boxes, enters); lanes != 0) {
      const auto lowestOf = [&](uint32_t bits) {
        const int lane = std::countr_zero(bits);
        return Waiting{tree.child(at, lane), enters[lane]};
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
    do {
      if (top == 0) return visits;
    } while (stack[--top].enters > probe.to);
    at = stack[top].link;
  }
}

/// Nothing is sorted, so one entry holds all children of a node that wait.
template <int Width>
[[gnu::always_inline]] inline uint32_t walkToAny(const WideTree<Width>& tree, auto& probe) {
  struct Waiting {
    Link parent;
    uint32_t lanes;
  };

  std::array<Waiting, kMaxDepth> stack;
  uint32_t top = 0;
  Link at = kRoot;
  for (uint32_t visits = 1;; ++visits) {
    Waiting next{at, 0};
    if (Floats<Width> enters; isLeaf(at)) {
#pragma nounroll
      for (const auto& block : tree.leaf(at)) {
        if (probe.visit(block)) return visits;
      }
    } else {
      next.lanes = probe.visit(tree.node(at).boxes, enters);
    }
    if (next.lanes == 0) {
      if (top == 0) return visits;
      next = stack[--top];
    }
    at = tree.child(next.parent, std::countr_zero(next.lanes));
    next.lanes &= next.lanes - 1;
    stack[top] = next;
    top += next.lanes != 0;
  }
}

template <int Width>
[[gnu::always_inline]] inline uint32_t walk(const BvhView& view, auto& probe, Query query) {
  const WideTree<Width> tree(view);
  return query == Query::Any ? walkToAny(tree, probe) : walkToNearest(tree, probe);
}

/// Whether the rays are valid, go forward from one point, and stay close within one octant.
template <int Width>
bool isBeam(const Ray<Width>& rays, const Slabs<Width>& slabs) {
  constexpr float kWidestAngle = 1.0F / 32;
  const Ray<> first = laneOf(rays, 0);
  const Vec3<Width> signs = slabs.inverse * laneOf(slabs.inverse, 0);
  const Mask<Width> fits = isValid(rays) & (rays.from >= 0.0F) &
                           (largestMagnitude(rays.origin - first.origin) == 0.0F) &
                           (min(min(signs.x, signs.y), signs.z) > 0.0F) &
                           (largestMagnitude(rays.direction - first.direction) <=
                            kWidestAngle * largestMagnitude(first.direction));
  return !any(fits == 0);
}

/// On each axis the beam's fastest ray enters a slab first, and its slowest leaves it last.
template <int Width>
OrderedSlabs<Width> hullOf(const Vec3<>& origin, const Vec3<Width>& inverse) {
  const auto extreme = [&](float sense) {
    const auto of = [&](Floats<Width> part) {
      return (part[0] < 0 ? -sense : sense) * largestLane(abs(part) * sense);
    };
    return Slabs<1>(origin, {of(inverse.x), of(inverse.y), of(inverse.z)});
  };
  return {extreme(-1), extreme(1)};
}

template <int Width>
[[gnu::always_inline]] inline Hit<Width> walkTogether(const BvhView& tree, const Ray<Width>& beam,
                                                      const Slabs<Width>& slabs, Query query,
                                                      Uints<Width>& visits) {
  BeamProbe<Width> probe{
      hullOf(laneOf(beam.origin, 0), slabs.inverse), {tree, beam, query}, largestLane(beam.to)};
  visits += walk<Width>(tree, probe, query);
  return probe.rays.hit();
}

/// Calls `take` with the lane and the probe of each valid ray.
template <int Width>
[[gnu::always_inline]] inline void forEachAlone(const Ray<Width>& rays, const Slabs<Width>& slabs,
                                                const auto& take) {
  const Shear<Width> shears(rays);
  for (uint32_t lanes = bitsOf(isValid(rays)); lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const Slabs<1> own = laneOf(slabs, lane);
    take(lane, LoneProbe<Width>{{own, own}, laneOf(shears, lane), rays.from[lane], rays.to[lane]});
  }
}

}  // namespace detail

// Both add the nodes and leaves that they visit to `visits`.

template <int Width>
Hit<> walkWide(const BvhView& tree, const Ray<>& ray, Query query, uint32_t& visits) {
  if (!isValid(ray)) return {};
  const Slabs<1> slabs(ray);
  detail::LoneProbe<Width> probe{{slabs, slabs}, Shear<1>(ray), ray.from, ray.to};
  visits += detail::walk<Width>(tree, probe, query);
  return probe.hit;
}

/// Takes a sensor's neighbouring rays through the tree together, and all others one by one.
template <int Width>
Hit<Width> walkBeam(const BvhView& tree, const Ray<Width>& rays, Query query,
                    Uints<Width>& visits) {
  const Slabs<Width> slabs(rays);
  if (detail::isBeam(rays, slabs)) return detail::walkTogether(tree, rays, slabs, query, visits);
  Hit<Width> hits;
  detail::forEachAlone(rays, slabs, [&](int lane, detail::LoneProbe<Width> probe) {
    visits[lane] += detail::walk<Width>(tree, probe, query);
    setLane(hits, lane, probe.hit);
  });
  return hits;
}

}  // namespace twofold::rays
