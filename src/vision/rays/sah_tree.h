// A binary tree by the binned surface area heuristic, before it is laid out for a traversal.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <twofold/rays/nodes.h>

namespace twofold::rays {

/// A box in two vectors, whose fourth lanes are free.
struct Bounds {
  void include(const Bounds& other) {
    low = min(low, other.low);
    high = max(high, other.high);
  }
  float halfArea() const {
    const Floats<4> size = high - low;
    return size.x * (size.y + size.z) + size.y * size.z;
  }
  Box<> box() const { return {{low.x, low.y, low.z}, {high.x, high.y, high.z}}; }

  Floats<4> low = kInfinity;
  Floats<4> high = -kInfinity;
};

class SahTree {
 public:
  static constexpr uint32_t kMaxLeaf = 8;

  struct Limits {
    /// How many triangles are tested for the price of one.
    uint32_t block;
    /// So few are never split.
    uint32_t alwaysLeaf;
    /// Keeps a complete tree of its depth below one node for each triangle.
    bool isShallow;
  };

  /// A run of the sorted triangles.
  struct Subtree {
    bool isLeaf() const { return middle == 0; }

    Box<> box;
    uint32_t first, end;
    /// Where its right child starts, which no other node shares; 0 for a leaf.
    uint32_t middle;
  };

  struct Split {
    std::array<Subtree, 2> children;
    uint32_t axis;
  };

  /// The tree is the same for any number of threads.
  SahTree(std::span<const Triangle<>> triangles, Limits limits);

  const Subtree& root() const { return root_; }
  const Split& splitOf(const Subtree& node) const { return splits_[node.middle]; }
  uint32_t triangleAt(uint32_t place) const;

 private:
  Subtree build(uint32_t first, uint32_t end, int levelsLeft);

  Limits limits_;
  /// The triangles' boxes, each with its number in a free lane.
  std::vector<Bounds> pieces_;
  std::unique_ptr<Split[]> splits_;
  Subtree root_{};
};

}  // namespace twofold::rays
