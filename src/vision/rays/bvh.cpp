// Lays a tree out for its traversals.
#include <algorithm>

#include <twofold/rays/bvh.h>

#include "support/text.h"
#include "vision/rays/sah_tree.h"

namespace twofold::rays {
namespace {

using Subtree = SahTree::Subtree;

struct Census {
  int depth = 0;
  size_t nodes = 0;
};

Census censusOf(const SahTree& tree, const Subtree& node) {
  if (node.isLeaf()) return {};
  const auto& [left, right] = tree.splitOf(node).children;
  const Census one = censusOf(tree, left);
  const Census other = censusOf(tree, right);
  return {1 + std::max(one.depth, other.depth), 1 + one.nodes + other.nodes};
}

float halfArea(const Box<>& box) {
  const Vec3<> size = box.high - box.low;
  return size.x * (size.y + size.z) + size.y * size.z;
}

/// How likely a ray is to hit one of its triangles.
float promise(const Subtree& node) { return halfArea(node.box) / toFloats(node.end - node.first); }

class BinaryLayout {
 public:
  BinaryLayout(const SahTree& tree, std::span<const Triangle<>> triangles, Census census,
               bool isImplicit)
      : nodes(std::max<size_t>(isImplicit ? size_t{1} << census.depth : kRoot + census.nodes, 2)),
        tree_(&tree),
        isImplicit_(isImplicit) {
    const Subtree& root = tree.root();
    leaves.reserve(root.end);
    for (uint32_t place = 0; place < root.end; ++place)
      leaves.push_back({triangles[tree.triangleAt(place)], tree.triangleAt(place)});
    if (!root.isLeaf()) {
      fill(kRoot, kRoot, root);
      return;
    }
    // Traversals start at a node, whose links must differ.
    const Box<> box = root.end == 0 ? Box<>{} : root.box;
    nodes[kRoot] = {box, box, leafLink(0, root.end), leafLink(1, 0), kRoot, 0};
  }

  std::vector<Node> nodes;
  std::vector<LeafTriangles<1>> leaves;

 private:
  void fill(Link at, Link parent, const Subtree& node) {
    const auto& [children, axis] = tree_->splitOf(node);
    std::array<Link, 2> links{};
    for (uint32_t side = 0; side < 2; ++side) {
      const Subtree& child = children[side];
      links[side] = child.isLeaf() ? leafLink(child.first, child.end - child.first)
                    : isImplicit_  ? 2 * at + side
                                   : unused_++;
    }
    const uint32_t forAny = promise(children[1]) > promise(children[0]) ? kAnyRightFirst : 0;
    nodes[at] = {children[0].box, children[1].box, links[0], links[1], parent, 1U << axis | forAny};
    for (uint32_t side = 0; side < 2; ++side) {
      if (!isLeaf(links[side])) fill(links[side], at, children[side]);
    }
  }

  const SahTree* tree_;
  bool isImplicit_;
  Link unused_ = kRoot + 1;
};

template <int Width>
class WideLayout {
 public:
  WideLayout(const SahTree& tree, std::span<const Triangle<>> triangles)
      : nodes(kRoot), tree_(&tree), triangles_(triangles) {
    leaves.reserve(triangles.size() / 3);
    addNode(tree.root());
  }

  std::vector<WideNode<Width>> nodes;
  std::vector<LeafTriangles<kWideLeaf>> leaves;

 private:
  /// Opens the largest of its descendants until the lanes are full.
  Link addNode(const Subtree& top) {
    const auto urgency = [](const Subtree& node) {
      return node.isLeaf() ? -1 : halfArea(node.box);
    };
    std::array<Subtree, Width> parts{top};
    int count = 1;
    for (; count < Width; ++count) {
      Subtree& largest = *std::max_element(
          parts.begin(), parts.begin() + count,
          [&](const Subtree& a, const Subtree& b) { return urgency(a) < urgency(b); });
      if (largest.isLeaf()) break;
      const auto& [left, right] = tree_->splitOf(largest).children;
      largest = left;
      parts[count] = right;
    }
    std::ranges::sort(std::span(parts).first(count), std::greater(), promise);
    const auto at = static_cast<Link>(nodes.size());
    nodes.push_back({Box<Width>::empty(), {}});
    for (int lane = 0; lane < count; ++lane) {
      const Link link = parts[lane].isLeaf() ? addLeaf(parts[lane]) : addNode(parts[lane]);
      nodes[at].children[lane] = link;
      setLane(nodes[at].boxes, lane, parts[lane].box);
    }
    return at;
  }

  Link addLeaf(const Subtree& leaf) {
    const auto first = static_cast<uint32_t>(leaves.size());
    for (uint32_t place = leaf.first; place < leaf.end; place += kWideLeaf) {
      LeafTriangles<kWideLeaf>& block = leaves.emplace_back();
      for (int lane = 0; lane < kWideLeaf; ++lane) {
        const uint32_t number = tree_->triangleAt(std::min(place + lane, leaf.end - 1));
        setLane(block.corners, lane, triangles_[number]);
        block.number[lane] = number;
      }
    }
    return leafLink(first, static_cast<uint32_t>(leaves.size()) - first);
  }

  const SahTree* tree_;
  std::span<const Triangle<>> triangles_;
};

}  // namespace

Bvh::Bvh(offload::Queue& queue, std::span<const Triangle<>> triangles, TreeKind kind)
    : kind_(kind) {
  if (triangles.size() > kMaxTriangles) {
    throw UsageError(
        formatted("a tree takes {} triangles, not {}", kMaxTriangles, triangles.size()));
  }
  const bool isWide = kind == TreeKind::Wide4 || kind == TreeKind::Wide8;
  const SahTree tree(triangles, isWide ? SahTree::Limits{kWideLeaf, kWideLeaf, false}
                                       : SahTree::Limits{1, 2, kind == TreeKind::Implicit});
  const Subtree& root = tree.root();
  const Census census = censusOf(tree, root);
  depth_ = std::max(census.depth, 1);
  size_ = root.end;
  leftOut_ = triangles.size() - size_;

  const auto place = [&](const auto& layout) {
    nodes_ = Storage::copyOf(queue, layout.nodes);
    triangles_ = Storage::copyOf(queue, layout.leaves);
  };
  if (kind == TreeKind::Wide4) {
    place(WideLayout<4>(tree, triangles));
  } else if (kind == TreeKind::Wide8) {
    place(WideLayout<8>(tree, triangles));
  } else {
    place(BinaryLayout(tree, triangles, census, kind == TreeKind::Implicit));
  }
}

}  // namespace twofold::rays
