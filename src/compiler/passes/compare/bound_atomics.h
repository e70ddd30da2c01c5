// Float atomics round differently in the two replicas, and scattered stores may collide, so a
// mirror that they hit must be copied again. In a pool of gigabytes that would dwarf the kernel.
// This notes the first and last page of the heap that they hit, so that only those between are
// copied.
//
// Assumes a PTX kernel whose addresses are translated.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

void boundAtomics(const KernelFacts& facts);

}  // namespace twofold::compiler
