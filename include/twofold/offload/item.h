// What a kernel can ask about itself.
#pragma once

#include <span>
#include <type_traits>

#include <twofold/offload/abi.h>

/// True in code that runs on the GPU. In `if (!TWOFOLD_ON_GPU)` a kernel may do whatever the host
/// can. It is a macro because the branch is removed before anything is inlined.
#define TWOFOLD_ON_GPU (::twofold::offload::detail::twofoldOnGpu())

namespace twofold::offload {

/// The argument of a kernel that is launched on a Range.
template <int Dimensions>
class Item {
 public:
  Item(const detail::Group& group, Index local)
      : position_{group.id.x * group.size.x + local.x,
                  Dimensions > 1 ? group.id.y * group.size.y + local.y : 0,
                  Dimensions > 2 ? group.id.z * group.size.z + local.z : 0},
        range_(group.range) {}

  int x() const { return position_.x; }
  int y() const { return position_.y; }
  int z() const { return position_.z; }
  operator int() const
    requires(Dimensions == 1)
  {
    return x();
  }
  /// Counting x fastest.
  int64_t index() const { return (int64_t{z()} * range_.y + y()) * range_.x + x(); }
  Index range() const { return range_; }
  /// False for the items that fill up a group at the edge.
  bool inRange() const {
    return x() < range_.x && (Dimensions < 2 || y() < range_.y) &&
           (Dimensions < 3 || z() < range_.z);
  }

 private:
  Index position_, range_;
};

/// The argument of a kernel that is launched on Groups.
template <int Dimensions>
class GroupItem : public Item<Dimensions> {
 public:
  GroupItem(const detail::Group& group, Index local)
      : Item<Dimensions>(group, local),
        local_(local),
        group_(group.id),
        size_(group.size),
        count_(group.count),
        launchBytes_(group.launchBytes) {}

  Index local() const { return local_; }
  int localIndex() const { return (local_.z * size_.y + local_.y) * size_.x + local_.x; }
  Index group() const { return group_; }
  Index groupSize() const { return size_; }
  Index groupCount() const { return count_; }
  size_t launchBytes() const { return launchBytes_; }

  /// Waits for the group, whose writes are then visible. All of its items must reach the same one.
  void barrier() const { detail::twofoldBarrier(); }

 private:
  Index local_, group_, size_, count_;
  uint32_t launchBytes_;
};

template <class T>
concept FitsGroupMemory = std::is_trivially_destructible_v<T> && alignof(T) <= kMaxGroupAlignment;

/// One uninitialised object for each group. Each place that calls this, and each path of calls to
/// that place, has its own; a loop gets the same one again.
template <FitsGroupMemory T, int Dimensions>
T& groupMemory(const GroupItem<Dimensions>& /*item*/) {
  return *static_cast<T*>(detail::twofoldGroupMemory(sizeof(T), alignof(T)));
}

/// The uninitialised group memory of Groups::withMemory. Every call gives the same.
template <FitsGroupMemory T, int Dimensions>
std::span<T> launchMemory(const GroupItem<Dimensions>& item) {
  return {static_cast<T*>(detail::twofoldLaunchMemory()), item.launchBytes() / sizeof(T)};
}

}  // namespace twofold::offload
