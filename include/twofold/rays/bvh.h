// Building a bounding volume hierarchy, and tracing arrays of rays through it.
#pragma once

#include <twofold/rays/nodes.h>
#include <twofold/rays/records.h>
#include <twofold/rays/storage.h>

namespace twofold::rays {

enum class Traversal : uint8_t {
  Stack,
  /// The stack lies in group memory.
  GroupStack,
  Trail,
  /// The restart trail with a stack of four entries.
  ShortStack,
  Parents,
  Sparse,
  ImplicitA,
  ImplicitB,
  /// The lanes hold boxes, not rays. Its width is 4 or 8.
  Wide,
  /// The same tree. Close rays from one point go together, 4 or 8 at a time, and others as in Wide.
  Beam,
};

inline constexpr std::array kTraversalNames{"stack",   "group-stack", "trail",      "short-stack",
                                            "parents", "sparse",      "implicit-a", "implicit-b",
                                            "wide",    "beam"};

enum class TreeKind : uint8_t {
  Linked,
  /// Shallow enough to be stored as a complete tree. It also has links, and can stand in for
  /// Linked.
  Implicit,
  Wide4,
  Wide8,
};

struct Method {
  /// Throws UsageError for a width that the traversal lacks.
  TreeKind treeKind() const;
  bool exists() const { return traversal < Traversal::Wide || width != 1; }

  Traversal traversal = Traversal::Stack;
  int width = 1;
};

/// Every traversal at every width that it has.
std::vector<Method> allMethods();

class Bvh {
 public:
  /// Builds it on all of the CPU's threads, and puts it into the memory of the queue's processor.
  /// Hits name triangles by their place in the span. Throws UsageError above kMaxTriangles.
  Bvh(offload::Queue& queue, std::span<const Triangle<>> triangles, TreeKind kind);

  /// Does not wait, so the tree and the arrays must outlive the future. `visits`, unless null, gets
  /// the number of nodes and leaves that each ray's packet saw.
  /// Throws UsageError if the method needs another kind of tree, or the arrays differ in size.
  offload::Future trace(offload::Queue& queue, Method method, Query query, Records<Ray> rays,
                        Records<Hit> hits, uint32_t* visits = nullptr) const;

  /// For kernels of your own.
  BvhView view() const { return {nodes_.as(), triangles_.as()}; }
  size_t bytes() const { return nodes_.size() + triangles_.size(); }
  /// The most nodes above a leaf, before any were joined into wide ones.
  int depth() const { return depth_; }
  /// The triangles in it.
  size_t size() const { return size_; }
  /// The triangles that have two equal corners, or a coordinate that is NaN or too large.
  size_t leftOut() const { return leftOut_; }

 private:
  Storage nodes_, triangles_;
  TreeKind kind_;
  int depth_ = 0;
  size_t size_ = 0;
  size_t leftOut_ = 0;
};

}  // namespace twofold::rays
