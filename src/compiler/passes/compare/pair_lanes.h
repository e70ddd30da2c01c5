// Runs each work-item on two neighbouring lanes of a group that is twice as wide. Before each write
// to a buffer or to local memory the twins exchange address and value, and only if they agree does
// one of them commit it. They share all memory but their own, so none is mirrored.
//
// No lane waits for a twin that a fault has led elsewhere: it gets other words, and disagrees.
// Where lanes do not run in lockstep, barriers stand in for it and local memory for the shuffle;
// the caller must then run containWaits.
//
// Assumes virtual ids. Misses a fault that hits both lanes alike, as one in fetch, decode or the
// uniform data path does; a flip between comparison and commit; and local memory at rest.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

void pairLanes(llvm::Function& kernel, const KernelFacts& facts, const Variant& variant,
               const TargetTraits& traits);

/// A write that only one of the twins makes. It is alone in its block, which has one predecessor.
bool isCommit(const llvm::Instruction& write);

}  // namespace twofold::compiler
