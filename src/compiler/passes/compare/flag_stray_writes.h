// Where a race may move a kernel's stores, fingerprints that differ prove nothing, and its buffers
// are compared instead. That shows no store which landed outside them, so this makes the kernel
// report one in layout::kEscaped. Misses a flip between the test and the store.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

/// Assumes that each write goes through an argument.
void flagStrayWrites(const std::vector<BufferWrite>& writes);

}  // namespace twofold::compiler
