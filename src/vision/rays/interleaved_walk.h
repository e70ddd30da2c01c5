// Takes many rays that go different ways through a wide tree on a CPU, a step of each in turn.
//
// One such ray at a time leaves the core waiting: for the next node's memory, and after each branch
// that it guessed wrong. Here a step has almost no branch, and the next few steps belong to other
// rays, so the core overlaps them. The hits are those of walkWide.
#pragma once

#include <twofold/rays/wide_traversal.h>

#include "vision/rays/lane_order.h"

namespace twofold::rays {

/// How many rays one walk takes at most.
inline constexpr uint32_t kInterleavedRays = 64;

template <int Width, Query Asked>
class InterleavedWalk {
 public:
  struct Walker {
    detail::LoneProbe<Width> probe;
    /// The caller's number for the ray.
    uint32_t ray;
    uint32_t visits;
    /// The place on its stack of the link that it visits next.
    uint32_t top;
  };

  explicit InterleavedWalk(const BvhView& tree) : tree_(tree) {}

  [[gnu::always_inline]] void add(uint32_t ray, const detail::LoneProbe<Width>& probe) {
    Stack& stack = stacks_[count_];
    stack.links[0] = kEnd;
    stack.links[1] = kRoot;
    walkers_[count_++] = {probe, ray, 0, 1};
  }

  /// Walks all rays to their ends.
  std::span<const Walker> run() {
    Line atNode;
    Line atLeaf;
    for (uint32_t index = 0; index < count_; ++index) atNode.addIf(true, index);
    const auto advance = [&](uint32_t index, uint32_t top) {
      walkers_[index].top = top;
      ++walkers_[index].visits;
      const Link link = stacks_[index].links[top];
      tree_.prefetch(link);
      atLeaf.addIf(isLeaf(link), index);
      atNode.addIf(!isLeaf(link) && link != kEnd, index);
    };
    while (!atNode.isEmpty()) {
      while (!atNode.isEmpty()) {
        const uint32_t index = atNode.take();
        advance(index, visitNode(walkers_[index], stacks_[index]));
      }
      while (!atLeaf.isEmpty()) {
        const uint32_t index = atLeaf.take();
        advance(index, visitLeaf(walkers_[index], stacks_[index]));
      }
    }
    return std::span(walkers_).first(count_);
  }

 private:
  /// It lies at the bottom of each stack. No node has this number.
  static constexpr Link kEnd = 0;
  /// A push writes all lanes, even if few of them count.
  static constexpr size_t kStackSize = 2 + kMaxDepth * (Width - 1) + Width;

  struct Stack {
    std::array<Link, kStackSize> links;
    /// Where the ray enters each link's box. Query::Any has no use for it.
    std::array<float, Asked == Query::Nearest ? kStackSize : 0> enters;
  };

  /// The walkers that wait for one kind of step, in their order of arrival.
  class Line {
   public:
    bool isEmpty() const { return front_ == back_; }
    uint32_t take() { return places_[front_++ % places_.size()]; }
    void addIf(bool condition, uint32_t index) {
      places_[back_ % places_.size()] = index;
      back_ += condition;
    }

   private:
    std::array<uint32_t, kInterleavedRays> places_;
    size_t front_ = 0;
    size_t back_ = 0;
  };

  // Each of these steps gives the new top of the stack.

  /// Replaces the node by the children that the ray enters, with the one to visit first on top.
  [[gnu::always_inline]] uint32_t visitNode(const Walker& walker, Stack& stack) const {
    const uint32_t top = walker.top;
    const WideNode<Width>& node = tree_.node(stack.links[top]);
    Floats<Width> enters;
    const Mask<Width> entered =
        walker.probe.slabs.test(node.boxes, walker.probe.from, walker.probe.to, enters);
    const uint32_t lanes = bitsOf(entered);
    Ints<Width> order;
    if constexpr (Asked == Query::Nearest) {
      order = farthestFirst(entered, enters);
      storeLanes(&stack.enters[top], permuted(enters, order));
    } else {
      order = orderOfSetLanes<Width, false>(lanes);
    }
    storeLanes(&stack.links[top], permuted(loadLanes<Width>(node.children.data()), order));
    return top + std::popcount(lanes) - 1;
  }

  /// Floats above zero compare as their bits do, and the lowest bits can carry the lane.
  static Ints<Width> farthestFirst(Mask<Width> entered, Floats<Width> enters) {
    constexpr uint32_t kAllLanes = (1U << Width) - 1;
    const Ints<Width> distances = std::bit_cast<Ints<Width>>(enters) & (INT32_MAX - (Width - 1));
    return sortedDown(distances | orderOfSetLanes<Width, true>(kAllLanes) | ~entered);
  }

  [[gnu::always_inline]] uint32_t visitLeaf(Walker& walker, Stack& stack) const {
    detail::LoneProbe<Width>& probe = walker.probe;
    const float reach = probe.to;
#pragma nounroll
    for (const auto& block : tree_.leaf(stack.links[walker.top])) {
      if (probe.visit(block) && Asked == Query::Any) return 0;
    }
    if constexpr (Asked == Query::Nearest) {
      if (probe.to < reach) return dropBeyond(probe.to, stack, walker.top);
    }
    return walker.top - 1;
  }

  /// Keeps those links under `end` whose boxes the ray enters within its reach.
  static uint32_t dropBeyond(float reach, Stack& stack, uint32_t end) {
    uint32_t top = 0;
    for (uint32_t place = 1; place < end; place += Width) {
      const Floats<Width> enters = loadLanes<Width>(&stack.enters[place]);
      const Uints<Width> links = loadLanes<Width>(&stack.links[place]);
      const uint32_t used = (1U << std::min<uint32_t>(end - place, Width)) - 1;
      const uint32_t kept = bitsOf(enters <= reach) & used;
      const Ints<Width> order = orderOfSetLanes<Width, true>(kept);
      storeLanes(&stack.enters[top + 1], permuted(enters, order));
      storeLanes(&stack.links[top + 1], permuted(links, order));
      top += std::popcount(kept);
    }
    return top;
  }

  detail::WideTree<Width> tree_;
  uint32_t count_ = 0;
  std::array<Walker, kInterleavedRays> walkers_;
  std::array<Stack, kInterleavedRays> stacks_;
};

}  // namespace twofold::rays
