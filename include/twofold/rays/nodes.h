// A bounding volume hierarchy as kernels see it.
#pragma once

#include <array>

#include <twofold/rays/geometry.h>

namespace twofold::rays {

inline constexpr int kMaxDepth = 48;
inline constexpr uint32_t kMaxTriangles = 100'000'000;

/// The index of a node, or for a leaf a flag, its first LeafTriangles and their number.
using Link = uint32_t;
inline constexpr Link kRoot = 1;

constexpr Link leafLink(uint32_t first, uint32_t count) { return 1U << 31 | first << 4 | count; }
constexpr bool isLeaf(Link link) { return link >> 31 != 0; }
constexpr uint32_t firstInLeaf(Link link) { return link << 1 >> 5; }
constexpr uint32_t countInLeaf(Link link) { return link & 15; }

/// Query::Any needs no near hit, and goes first to where a hit comes cheapest.
inline constexpr uint32_t kAnyRightFirst = 8;

/// It holds its children's boxes, so that one cache line decides a step.
struct alignas(64) Node {
  Box<> leftBox, rightBox;
  Link left, right, parent;
  /// Bits 0 to 2: the axis along which the left child comes first. And kAnyRightFirst.
  uint32_t order;
};

/// The lanes are in the order for Query::Any. Unused ones have empty boxes.
template <int Width>
struct WideNode {
  Box<Width> boxes;
  std::array<Link, Width> children;
};

/// Unused lanes repeat another.
template <int Width>
struct alignas(16) LeafTriangles {
  Triangle<Width> corners;
  Uints<Width> number;
};

inline constexpr int kWideLeaf = 4;

/// Binary trees have Node and LeafTriangles<1>; wide ones WideNode and LeafTriangles<kWideLeaf>.
struct BvhView {
  const void* nodes;
  const void* triangles;
};

enum class Query : uint8_t {
  /// Of equally near triangles, that with the lowest number.
  Nearest,
  /// Whichever is found first.
  Any,
};

}  // namespace twofold::rays
