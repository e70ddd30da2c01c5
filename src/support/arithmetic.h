#pragma once

#include <concepts>

namespace twofold {

template <std::unsigned_integral Number>
constexpr Number divideRoundingUp(Number dividend, Number divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

}  // namespace twofold
