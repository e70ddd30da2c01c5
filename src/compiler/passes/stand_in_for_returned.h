// Lets a PTX kernel's threads outlive their return, as they must to publish a fingerprint or to run
// another block, without the others waiting for them for ever.
//
// At barriers they are parked. For warp operations the lanes of a warp hold a roll call first: each
// names the mask of the operation that it wants to run, or none if it has returned or is bound for
// a barrier. An operation runs, on the lanes that are left, once all of those want it. Every lane
// that waits does so in the roll call, so none is missed. A warp that arrives complete skips it.
//
// A shuffle from a lane that has returned, which PTX leaves undefined, gives 0.
#pragma once

#include "compiler/analysis/early_returns.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {

void standInForReturned(llvm::Function& kernel, const EarlyReturns& returns,
                        const TargetTraits& traits);

}  // namespace twofold::compiler
