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
    reverses_ = query == Query::Any ? kAnyRightFirst
                                    : mostFall(ray.direction.x) | mostFall(ray.direction.y) << 1 |
                                          mostFall(ray.direction.z) << 2;
  }

  const Node& node(Link link) const { return static_cast<const Node*>(tree_.nodes)[link]; }
  const Hit<Width>& hit() const { return hit_; }
  /// Of nodes and leaves.
  uint32_t visits() const { return visits_; }

  [[gnu::always_inline]] Fork visit(const Node& node) {
    ++visits_;
    const Passage<Width> left = intersect(slabs_, node.leftBox);
    const Passage<Width> right = intersect(slabs_, node.rightBox);
    return {reaches(left, to_), reaches(right, to_), reaches(left, firstTo_),
            reaches(right, firstTo_),
            Width == 1 && query_ == Query::Nearest ? any(right.enters < left.enters)
                                                   : (reverses_ & node.order) != 0};
  }

  /// True if the query is answered.
  [[gnu::always_inline]] bool visitLeaf(Link leaf) {
    ++visits_;
    const auto* next = static_cast<const LeafTriangles<1>*>(tree_.triangles) + firstInLeaf(leaf);
#pragma nounroll
    for (uint32_t left = countInLeaf(leaf); left != 0; --left, ++next) {
      if (test(next->corners, next->number)) return true;
    }
    return false;
  }

  /// True if the query is answered.
  [[gnu::always_inline]] bool test(const Triangle<>& triangle, uint32_t itsNumber) {
    const auto [inside, t, u, v] = intersect(shear_, triangle);
    if (!any(inside)) return false;
    const Uints<Width> number = itsNumber;
    const Mask<Width> better =
        inside & (t >= from_) & ((t < to_) | ((t == to_) & (number < hit_.triangle)));
    hit_ = {better ? t : hit_.t, better ? u : hit_.u, better ? v : hit_.v,
            better ? number : hit_.triangle};
    to_ = better ? (query_ == Query::Any ? Floats<Width>(-kInfinity) : t) : to_;
    return !any(from_ <= to_);
  }

  [[gnu::always_inline]] bool enters(const Box<>& box) const {
    return reaches(intersect(slabs_, box), to_);
  }
  /// Where each ray ends by now.
  Floats<Width> to() const { return to_; }

 private:
  bool reaches(const Passage<Width>& box, Floats<Width> to) const {
    return any(max(box.enters, from_) <= min(box.leaves, to));
  }

  BvhView tree_;
  Slabs<Width> slabs_;
  Shear<Width> shear_;
  Floats<Width> from_, to_, firstTo_;
  Hit<Width> hit_;
  /// The bits of Node::order at which the right child comes first.
  uint32_t reverses_;
  uint32_t visits_ = 0;
  Query query_;
};

}  // namespace twofold::rays
