// Gives a PTX kernel one buffer argument for each root, and makes its accesses go through them, so
// that the shadow can be pointed at mirrors.
//
// The arithmetic that leads from a root to an access is copied, and the copy starts from the new
// argument. Every other use of a pointer keeps the original, so values that are stored, compared or
// printed are equal in both replicas; where there is no such use, the original arithmetic is dead
// and the translation costs nothing. An address of unknown origin is tested against the heap at
// each access.
#pragma once

#include "compiler/analysis/ptx_facts.h"

namespace twofold::compiler {

/// Replaces `kernel` by the function that it returns, and fills in `facts`.
llvm::Function& translateAddresses(llvm::Function& kernel, const AddressOrigins& origins,
                                   const PtxFacts& found, Instrument instrument,
                                   KernelFacts& facts);

}  // namespace twofold::compiler
