#pragma once

#include <twofold/error.h>

#include "support/text.h"

namespace twofold::rays {

inline void checkWidth(int64_t width) {
  if (width != 1 && width != 4 && width != 8)
    throw UsageError(formatted("a width is 1, 4 or 8, not {}", width));
}

/// Calls a lambda whose template parameter is the width.
template <class Generic>
auto atWidth(int width, const Generic& generic) {
  if (width == 8) return generic.template operator()<8>();
  if (width == 4) return generic.template operator()<4>();
  return generic.template operator()<1>();
}

}  // namespace twofold::rays
