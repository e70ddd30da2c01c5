// Removes from a finished kernel what a fault could turn into harm that no guard can stop, and
// refuses a kernel that cannot do without it.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

void makeContainable(llvm::Function& kernel, const TargetTraits& traits);

/// A sum across a warp becomes an atomic in each lane, though only the first lane really writes.
/// The others' must be no sites: a lane whose stores are faulty would then spoil its fingerprint,
/// and be found where it really is not.
bool isStandIn(const llvm::Instruction& write);

}  // namespace twofold::compiler
