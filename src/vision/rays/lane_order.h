// Rearranges the lanes of a vector without a branch, on a CPU.
#pragma once

#include <array>
#include <cstring>
#include <utility>

#include <twofold/rays/simd.h>

namespace twofold::rays {

/// Lane `i` of the result is lane `order[i]` of the values, modulo the width.
template <class Vector>
Vector permuted(Vector values, Ints<kWidthOf<Vector>> order) {
  return __builtin_shufflevector(values, order);
}

/// The order that brings the lanes whose bits are set to the front, the lowest or the highest
/// first.
template <int Width, bool LowestFirst>
Ints<Width> orderOfSetLanes(uint32_t bits) {
  static constexpr auto kOrders = [] {
    std::array<std::array<uint8_t, Width>, size_t{1} << Width> orders{};
    for (uint32_t set = 0; set < orders.size(); ++set) {
      for (int step = 0, place = 0; step < Width; ++step) {
        const int lane = LowestFirst ? step : Width - 1 - step;
        if ((set >> lane & 1) != 0) orders[set][place++] = lane;
      }
    }
    return orders;
  }();
  using Bytes = detail::Lanes<uint8_t, Width>::Type;
  return __builtin_convertvector(std::bit_cast<Bytes>(kOrders[bits]), Ints<Width>);
}

namespace detail {

/// Compares each lane with the one whose number differs in the bits of `Flip`. The lower of the two
/// takes the larger key.
template <int Flip, class Vector, int... Lane>
Vector exchange(Vector keys, std::integer_sequence<int, Lane...> /*lanes*/) {
  const Vector other = __builtin_shufflevector(keys, keys, (Lane ^ Flip)...);
  return __builtin_shufflevector(__builtin_elementwise_max(keys, other),
                                 __builtin_elementwise_min(keys, other),
                                 (Lane < (Lane ^ Flip) ? Lane : Lane + kWidthOf<Vector>)...);
}

template <int... Flips, class Vector>
Vector exchangeInTurn(Vector keys) {
  ((keys = exchange<Flips>(keys, std::make_integer_sequence<int, kWidthOf<Vector>>())), ...);
  return keys;
}

}  // namespace detail

/// Batcher's bitonic network, with the largest key first.
template <class Vector>
Vector sortedDown(Vector keys) {
  keys = detail::exchangeInTurn<1, 3, 1>(keys);
  if constexpr (kWidthOf<Vector> == 8) keys = detail::exchangeInTurn<7, 2, 1>(keys);
  return keys;
}

/// Neither needs an aligned address.
template <int Width, class T>
auto loadLanes(const T* from) {
  typename detail::Lanes<T, Width>::Type values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

template <class T, class Vector>
void storeLanes(T* to, Vector values) {
  std::memcpy(to, &values, sizeof values);
}

}  // namespace twofold::rays
