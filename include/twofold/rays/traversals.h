// Ways through a binary tree. They differ only in how they find the next subtree, so all leave the
// same nearest hit in the probe.
#pragma once

#include <twofold/rays/probe.h>

namespace twofold::rays {

/// `stack` has room for the tree's depth, with `stride` links from one entry to the next.
template <int Width>
void walkWithStack(Probe<Width>& probe, Link* stack, uint32_t stride = 1) {
  uint32_t top = 0;
  Link at = kRoot;
  while (true) {
    // A loop of its own lets a GPU's threads reach their leaves together.
    while (!isLeaf(at)) {
      const Node& node = probe.node(at);
      const Link left = node.left;
      const Link right = node.right;
      const Fork fork = probe.visit(node);
      if (fork.both()) {
        at = fork.rightFirst ? right : left;
        stack[top] = left ^ right ^ at;
        top += stride;
      } else if (fork.any()) {
        at = fork.right ? right : left;
      } else {
        if (top == 0) return;
        at = stack[top -= stride];
      }
    }
    if (probe.visitLeaf(at) || top == 0) return;
    at = stack[top -= stride];
  }
}

namespace detail {

/// Stays in registers. It forgets its oldest entries, and gives the root for them.
template <int Size>
class ShortStack {
 public:
  ShortStack() { links_.fill(kRoot); }

  void push(Link link) {
    for (Link& entry : links_) std::swap(entry, link);
  }
  Link pop() {
    Link link = kRoot;
    for (int index = Size; index-- > 0;) std::swap(links_[index], link);
    return link;
  }

 private:
  std::array<Link, Size> links_;
};

}  // namespace detail

/// Laine's restart trail: a bit for each level says that the last child there is under way.
/// Children are counted as if nothing had been hit, so the bits keep their meaning for a packet
/// too.
template <int ShortStackSize, int Width>
void walkWithTrail(Probe<Width>& probe) {
  constexpr uint64_t kTop = uint64_t{1} << kMaxDepth;
  detail::ShortStack<ShortStackSize> stack;
  uint64_t trail = 0;
  uint64_t level = kTop;
  Link at = kRoot;
  while (true) {
    if (isLeaf(at)) {
      if (probe.visitLeaf(at)) return;
    } else {
      const Node& node = probe.node(at);
      const Fork fork = probe.visit(node);
      level >>= 1;
      if (!fork.everLeft || !fork.everRight) trail |= level;
      const bool isLast = (trail & level) != 0;
      const bool right = fork.everRight && (!fork.everLeft || fork.rightFirst != isLast);
      at = right ? node.right : node.left;
      if (!isLast) stack.push(node.left ^ node.right ^ at);
      if (right ? fork.right : fork.left) continue;
    }
    trail = (trail & -level) + level;
    if (trail == kTop) return;
    at = stack.pop();
    level = at == kRoot ? kTop : trail & -trail;
  }
}

/// The state machine of Hapala and others: the node that it came from says where to go.
template <int Width>
void walkWithParents(Probe<Width>& probe) {
  constexpr Link kParent = 0;
  Link at = kRoot;
  Link from = kParent;
  while (true) {
    const Node& node = probe.node(at);
    const Fork fork = probe.visit(node);
    const Link first = fork.rightFirst ? node.right : node.left;
    const Link second = node.left ^ node.right ^ first;
    Link next = kParent;
    if (from == kParent && (fork.rightFirst ? fork.right : fork.left)) {
      next = first;
    } else if (from != second && (fork.rightFirst ? fork.left : fork.right)) {
      next = second;
    }
    if (next == kParent) {
      if (at == kRoot) return;
      from = at;
      at = node.parent;
    } else if (isLeaf(next)) {
      if (probe.visitLeaf(next)) return;
      from = next;
    } else {
      from = kParent;
      at = next;
    }
  }
}

// The next three are Barringer and Akenine-Möller's. A counter has a bit for each level, which is 0
// while a sibling waits there; adding 1 carries up to the nearest such level.

/// Climbs by parent links, without testing boxes again.
template <int Width>
void walkSparse(Probe<Width>& probe) {
  uint64_t counter = 1;
  Link at = kRoot;
  Link above = kRoot;
  while (true) {
    if (isLeaf(at)) {
      if (probe.visitLeaf(at)) return;
    } else {
      const Node& node = probe.node(at);
      const Fork fork = probe.visit(node);
      if (fork.any()) {
        above = at;
        at = fork.goesRight() ? node.right : node.left;
        counter = 2 * counter + !fork.both();
        continue;
      }
    }
    ++counter;
    if (std::has_single_bit(counter)) return;
    for (; counter % 2 == 0; counter /= 2) {
      at = above;
      above = probe.node(at).parent;
    }
    at ^= probe.node(above).left ^ probe.node(above).right;
  }
}

namespace detail {

/// In an implicit tree node n has the children 2n and 2n + 1. Links only describe leaves.
template <int Width>
Link linkAt(const Probe<Width>& probe, uint32_t place) {
  const Node& above = probe.node(place / 2);
  return place % 2 == 0 ? above.left : above.right;
}

}  // namespace detail

/// Computes each place from the level, the counter and a mask of the levels taken right to left.
template <int Width>
void walkImplicitA(Probe<Width>& probe) {
  uint32_t levelStart = 1;
  uint32_t counter = 0;
  uint32_t swapped = 0;
  do {
    const uint32_t place = levelStart + (counter ^ swapped);
    if (const Link link = detail::linkAt(probe, place); isLeaf(link)) {
      if (probe.visitLeaf(link)) return;
    } else if (const Fork fork = probe.visit(probe.node(place)); fork.any()) {
      levelStart *= 2;
      counter = 2 * counter + !fork.both();
      swapped = 2 * swapped + (fork.goesRight() == fork.both());
      continue;
    }
    const int up = std::countr_zero(++counter);
    levelStart >>= up;
    counter >>= up;
    swapped >>= up;
  } while (levelStart > 1);
}

/// Keeps the place itself, and so one word less.
template <int Width>
void walkImplicitB(Probe<Width>& probe) {
  uint32_t place = kRoot;
  uint32_t counter = 0;
  do {
    if (const Link link = detail::linkAt(probe, place); isLeaf(link)) {
      if (probe.visitLeaf(link)) return;
    } else if (const Fork fork = probe.visit(probe.node(place)); fork.any()) {
      place = 2 * place + fork.goesRight();
      counter = 2 * counter + !fork.both();
      continue;
    }
    const int up = std::countr_zero(++counter);
    counter >>= up;
    place = (place >> up) ^ 1;
  } while (place > kRoot);
}

}  // namespace twofold::rays
