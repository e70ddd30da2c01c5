#pragma once

#include <algorithm>

#include <twofold/error.h>

#include "support/text.h"

namespace twofold {

/// The enumerator at the place of `name` in `names`. Throws a UsageError that lists them.
template <class Choice>
Choice parseChoice(const char* what, const std::string& name, const auto& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw UsageError(formatted("unknown {} '{}'; choose from {}", what, name,
                               join({names.begin(), names.end()}, ", ")));
  }
  return static_cast<Choice>(found - names.begin());
}

}  // namespace twofold
