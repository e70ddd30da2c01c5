// Turns plain loads from roots that the kernel never writes into ld.global.nc. The assembler may
// then issue the loads of several virtual blocks before the first one's stores, which hides their
// latency.
//
// Assumes that no such root shares an allocation with a written one.
#pragma once

#include "compiler/analysis/ptx_facts.h"

namespace twofold::compiler {

void markReadOnlyLoads(const PtxFacts& found);

}  // namespace twofold::compiler
