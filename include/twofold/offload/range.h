// The work-items of a launch.
#pragma once

#include <array>
#include <concepts>

#include <twofold/offload/abi.h>

namespace twofold::offload {

using Extents = std::array<int64_t, 3>;

/// A range cut into groups, whose items share memory and meet at barriers. It is rounded up to
/// whole groups: see GroupItem::inRange.
template <int Dimensions>
struct Groups {
  /// The size of launchMemory().
  Groups withMemory(size_t bytes) const { return {range, size, bytes}; }

  Extents range, size;
  size_t launchBytes = 0;
};

/// Independent items in one to three dimensions: `Range(count)`, `Range(width, height)`.
template <int Dimensions>
  requires(Dimensions >= 1 && Dimensions <= 3)
struct Range {
  template <std::integral... Size>
    requires(sizeof...(Size) == Dimensions)
  explicit Range(Size... sizes) {
    size_t axis = 0;
    ((extents[axis++] = static_cast<int64_t>(sizes)), ...);
  }

  template <std::integral... Size>
    requires(sizeof...(Size) == Dimensions)
  Groups<Dimensions> inGroupsOf(Size... sizes) const {
    return {extents, Range(sizes...).extents};
  }

  Extents extents{1, 1, 1};
};

template <class... Size>
Range(Size...) -> Range<sizeof...(Size)>;

}  // namespace twofold::offload
