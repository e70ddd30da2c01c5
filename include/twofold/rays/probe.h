// What all traversals of a binary tree share: the rays under way, and their tests.
#pragma once

#include <twofold/rays/intersections.h>
#include <twofold/rays/nodes.h>

namespace twofold::rays {

/// What the rays make of a node's two children.
struct Fork {
  bool any() const { return left || right; }
  bool both() const { return left && right; }
  bool goesRight() const { return right && (rightFirst || !left); }

  /// Whether a ray enters it before the best hit so far.
  bool left, right;
  // These are the same at each visit to a node. The first two ignore the hits so far.
  bool everLeft, everRight, rightFirst;
};

/// A ray, or a packet that goes wherever one of its rays does.
template <int Width>
class Probe {
 public:
  [[gnu::always_inline]] Probe(const BvhView& tree, const Ray<Width>& ray, Query query)
      : tree_(tree), slabs_(ray), shear_(ray), query_(query) {
    const Mask<Width> valid = isValid(ray);
    from_ = valid ? ray.from : Floats<Width>(0);
    to_ = firstTo_ = valid ? ray.to : Floats<Width>(-kInfinity);
    const auto mostFall = [&](Floats<Width> part) -> uint32_t {
      return 2 * std::popcount(bitsOf(valid & (part < 0.0F))) > std::popcount(bitsOf(valid));
    };
    falling_ =
        mostFall(ray.direction.x) | mostFall(ray.direction.y) << 1 | mostFall(ray.direction.z) << 2;
  }

  const Node& node(Link link) const { return static_cast<const Node*>(tree_.nodes)[link]; }
  const Hit<Width>& hit() const { return hit_; }
  /// Of nodes and leaves.
  uint32_t visits() const { return visits_; }

  [[gnu::always_inline]] Fork visit(const Node& node) {
    ++visits_;
    const Passage<Width> left = intersect(slabs_, node.leftBox);
    const Passage<Width> right = intersect(slabs_, node.rightBox);
    const auto enters = [&](const Passage<Width>& box, Floats<Width> to) {
      return any(max(box.enters, from_) <= min(box.leaves, to));
    };
    return {enters(left, to_), enters(right, to_), enters(left, firstTo_), enters(right, firstTo_),
            Width == 1 ? any(right.enters < left.enters) : (falling_ >> node.axis & 1) != 0};
  }

  /// True if the query is answered.
  [[gnu::always_inline]] bool visitLeaf(Link leaf) {
    ++visits_;
    const auto* next = static_cast<const LeafTriangles<1>*>(tree_.triangles) + firstInLeaf(leaf);
#pragma nounroll
    for (uint32_t left = countInLeaf(leaf); left != 0; --left, ++next) {
      const auto [inside, t, u, v] = intersect(shear_, next->corners);
      if (!any(inside)) continue;
      const Uints<Width> number = next->number;
      const Mask<Width> better =
          inside & (t >= from_) & ((t < to_) | ((t == to_) & (number < hit_.triangle)));
      hit_ = {better ? t : hit_.t, better ? u : hit_.u, better ? v : hit_.v,
              better ? number : hit_.triangle};
      to_ = better ? (query_ == Query::Any ? Floats<Width>(-kInfinity) : t) : to_;
      if (!any(from_ <= to_)) return true;
    }
    return false;
  }

 private:
  BvhView tree_;
  Slabs<Width> slabs_;
  Shear<Width> shear_;
  Floats<Width> from_, to_, firstTo_;
  Hit<Width> hit_;
  uint32_t falling_;
  uint32_t visits_ = 0;
  Query query_;
};

}  // namespace twofold::rays
