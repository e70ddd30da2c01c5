// Kernels that the user knows to run unprotected, and accepts for a stated reason.
#pragma once

#include <twofold/record.h>

namespace twofold {

struct Acceptance {
  /// As that of a KernelRule.
  std::string pattern;
  std::string because;
};

/// Marks the unprotected kernels that they match, and gives a note on each acceptance.
std::vector<std::string> accept(const std::vector<Acceptance>& acceptances,
                                std::vector<KernelRecord>& kernels);

}  // namespace twofold
