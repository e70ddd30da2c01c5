#include "vision/rays/sah_tree.h"

#include <algorithm>
#include <functional>

#include <oneapi/tbb/parallel_invoke.h>
#include <twofold/rays/intersections.h>

namespace twofold::rays {
namespace {

constexpr int kMaxBins = 32;
constexpr size_t kSmallestTask = 4096;
/// Makes a triangle's number a normal float, which no processor is slow with.
constexpr uint32_t kExponent = 1U << 29;

using Pieces = std::span<Bounds>;
using Ints = detail::Lanes<int32_t, 4>::Type;

/// Out of line, so that oneTBB is instantiated once.
void inParallel(const std::function<void()>& one, const std::function<void()>& other) {
  tbb::parallel_invoke(one, other);
}

/// Near the root there are fewer nodes than threads.
template <class Sum, class Add>
void sumUp(Pieces pieces, Sum& sum, const Add& add) {
  if (pieces.size() < 16 * kSmallestTask) {
    for (const Bounds& piece : pieces) add(sum, piece);
    return;
  }
  Sum other = sum;
  inParallel([&] { sumUp(pieces.first(pieces.size() / 2), sum, add); },
             [&] { sumUp(pieces.subspan(pieces.size() / 2), other, add); });
  sum.include(other);
}

Floats<4> twiceCentre(const Bounds& piece) { return piece.low + piece.high; }

struct Extent {
  void include(const Extent& other) {
    all.include(other.all);
    centres.include(other.centres);
  }

  Bounds all, centres;
};

struct Bin {
  void include(const Bin& other) {
    bounds.include(other.bounds);
    count += other.count;
  }

  Bounds bounds;
  uint32_t count = 0;
};

class Bins {
 public:
  Bins(const Bounds& centres, size_t pieces)
      : count_(static_cast<int>(std::min<size_t>(kMaxBins, 4 + pieces / 8))), start_(centres.low) {
    const Floats<4> size = centres.high - centres.low;
    scale_ = size > 1e-30F ? 0.999F * static_cast<float>(count_) / size : Floats<4>(0);
    std::fill_n(bins_.begin(), count_, std::array<Bin, 3>{});
  }

  int count() const { return count_; }
  const Bin& at(int place, int axis) const { return bins_[place][axis]; }
  Ints placeOf(const Bounds& piece) const {
    return __builtin_convertvector((twiceCentre(piece) - start_) * scale_, Ints);
  }
  void add(const Bounds& piece) {
    const Ints place = placeOf(piece);
    for (int axis = 0; axis < 3; ++axis) bins_[place[axis]][axis].include({piece, 1});
  }
  void include(const Bins& other) {
    for (int place = 0; place < count_; ++place) {
      for (int axis = 0; axis < 3; ++axis) bins_[place][axis].include(other.at(place, axis));
    }
  }

 private:
  int count_;
  Floats<4> start_, scale_;
  // Most nodes are small, and pay only for the bins that they use.
  union {
    std::array<std::array<Bin, 3>, kMaxBins> bins_;
  };
};

struct Cut {
  float cost = kInfinity;
  int axis = 0;
  /// The first bin of the right side.
  int place = 0;
};

float costOf(const Bin& bin, uint32_t block) {
  const uint32_t blocks = (bin.count + block - 1) >> std::countr_zero(block);
  return bin.bounds.halfArea() * static_cast<float>(blocks);
}

/// Among those that leave neither side empty, or with more than `most`.
Cut cheapestCut(const Bins& bins, uint32_t block, uint64_t most) {
  Cut best;
  for (int axis = 0; axis < 3; ++axis) {
    const auto cost = [&](const Bin& side) {
      return side.count == 0 || side.count > most ? kInfinity : costOf(side, block);
    };
    std::array<float, kMaxBins> onRight;
    Bin left, right;
    for (int place = bins.count() - 1; place > 0; --place) {
      right.include(bins.at(place, axis));
      onRight[place] = cost(right);
    }
    for (int place = 1; place < bins.count(); ++place) {
      left.include(bins.at(place - 1, axis));
      if (const float sum = cost(left) + onRight[place]; sum < best.cost) best = {sum, axis, place};
    }
  }
  return best;
}

/// Gives the axis.
int sortAroundMedian(Pieces pieces, const Bounds& centres) {
  const Floats<4> size = centres.high - centres.low;
  const int axis = size.x >= max(size.y, size.z) ? 0 : size.y >= size.z ? 1 : 2;
  std::nth_element(pieces.begin(), pieces.begin() + std::ssize(pieces) / 2, pieces.end(),
                   [&](const Bounds& a, const Bounds& b) {
                     return twiceCentre(a)[axis] < twiceCentre(b)[axis];
                   });
  return axis;
}

// A triangle whose corners merely lie on a line stays, since it may close a crack.
bool canBeHit(const Triangle<>& triangle) {
  const auto& [a, b, c] = triangle;
  return isInRange(a) && isInRange(b) && isInRange(c) && largestMagnitude(a - b) > 0 &&
         largestMagnitude(b - c) > 0 && largestMagnitude(c - a) > 0;
}

}  // namespace

SahTree::SahTree(std::span<const Triangle<>> triangles, Limits limits) : limits_(limits) {
  pieces_.reserve(triangles.size());
  for (uint32_t number = 0; number < triangles.size(); ++number) {
    const Triangle<>& triangle = triangles[number];
    if (!canBeHit(triangle)) continue;
    const auto [low, high] = paddedBox(triangle);
    const auto tag = std::bit_cast<float>(number | kExponent);
    pieces_.push_back({{low.x, low.y, low.z, tag}, {high.x, high.y, high.z, tag}});
  }
  const auto count = static_cast<uint32_t>(pieces_.size());
  splits_ = std::make_unique_for_overwrite<Split[]>(count);
  root_ = build(0, count,
                limits.isShallow ? static_cast<int>(std::bit_width(count * 3 / 8)) : kMaxDepth);
}

uint32_t SahTree::triangleAt(uint32_t place) const {
  return std::bit_cast<uint32_t>(float{pieces_[place].low.w}) ^ kExponent;
}

SahTree::Subtree SahTree::build(uint32_t first, uint32_t end, int levelsLeft) {
  const Pieces pieces = std::span(pieces_).subspan(first, end - first);
  Extent extent;
  sumUp(pieces, extent, [](Extent& sum, const Bounds& piece) {
    sum.include({piece, {twiceCentre(piece), twiceCentre(piece)}});
  });
  Subtree node{extent.all.box(), first, end, 0};
  if (pieces.size() <= limits_.alwaysLeaf || levelsLeft == 0) return node;

  Bins bins(extent.centres, pieces.size());
  sumUp(pieces, bins, [](Bins& sum, const Bounds& piece) { sum.add(piece); });
  Cut cut = cheapestCut(bins, limits_.block, uint64_t{kMaxLeaf} << (levelsLeft - 1));
  // Visiting a node costs about as much as testing a block.
  if (pieces.size() <= kMaxLeaf &&
      costOf({extent.all, end - first}, limits_.block) <= cut.cost + extent.all.halfArea()) {
    return node;
  }
  if (cut.cost == kInfinity) {
    cut.axis = sortAroundMedian(pieces, extent.centres);
    node.middle = first + (end - first) / 2;
  } else {
    const auto right = std::partition(pieces.begin(), pieces.end(), [&](const Bounds& piece) {
      return bins.placeOf(piece)[cut.axis] < cut.place;
    });
    node.middle = first + static_cast<uint32_t>(right - pieces.begin());
  }

  Split& split = splits_[node.middle];
  split.axis = cut.axis;
  const auto buildLeft = [&] { split.children[0] = build(first, node.middle, levelsLeft - 1); };
  const auto buildRight = [&] { split.children[1] = build(node.middle, end, levelsLeft - 1); };
  if (pieces.size() >= kSmallestTask) {
    inParallel(buildLeft, buildRight);
  } else {
    buildLeft();
    buildRight();
  }
  return node;
}

}  // namespace twofold::rays
