// Makes a write to an image or a surface one of the kernel's writes, whose address is its argument
// and its coordinates. Images have no mirror, so only the primary's write happens.
//
// Misses a fault in the hardware that converts the colour, and one between the hash and the write.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

/// Refuses variants that cannot do without a second copy of a write, or must contain it.
void adoptImageWrites(KernelFacts& facts, const Variant& variant);

}  // namespace twofold::compiler
