// Prepares a kernel to run as one replica on the original grid, where something else, a partition,
// decides the units.
//
// The first group of each chunk records its unit; reading it in every group would cost a CPU more
// than many kernels do. A group that did not run shows in the comparison instead.
#pragma once

#include "compiler/passes/compare/fingerprint.h"

namespace twofold::compiler {

/// With Variant::stagger, assumes virtual ids.
void placeOnGrid(llvm::Function& kernel, const Fingerprint* fingerprint, const TargetTraits& traits,
                 const Variant& variant);

/// The same after pairLanes, for one launch that runs both replicas.
void placePairsOnGrid(llvm::Function& kernel);

}  // namespace twofold::compiler
