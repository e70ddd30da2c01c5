// Keeps the shadow replica from being seen: it prints nothing, works on twins of the buffers, and,
// where fingerprints stand in for them, can skip its stores.
//
// Runs after the passes that instrument writes, so that they see every write and its argument.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

void separateShadow(llvm::Function& kernel, const KernelFacts& facts, const Variant& variant);

/// Its last step, for twins that share their memory.
void resolveOriginalAddresses(llvm::Function& kernel);

}  // namespace twofold::compiler
