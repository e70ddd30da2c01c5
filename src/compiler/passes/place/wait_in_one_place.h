// A work-item that returns cannot exit: it has a fingerprint to publish and further groups to run.
// The hardware would have left it out of barriers and warp operations; now the others would wait
// for it. Letting it stand in from elsewhere in the code can deadlock a warp, because lanes that
// wait to reconverge do not always give way to those that wait for them.
//
// So this cuts the kernel at each such wait, and runs the pieces in one loop. All lanes meet at the
// end of each round, the only place where any waits for another:
//
//   loop: run the piece that is due, if any; note the wait at which it ends
//         if a lane of the warp wants a warp operation: it is due once all of its partners that
//             have not returned want it too, and runs on those
//         otherwise: a voting barrier; leave if all have returned
//
// A shuffle from a lane that has returned, which PTX leaves undefined, gives 0. Needs
// TargetTraits::votingBarrier.
#pragma once

#include "compiler/analysis/early_returns.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {

void waitInOnePlace(llvm::Function& kernel, const EarlyReturns& returns);

/// The same for every wait of a finished kernel, on any target, and whatever values a fault puts
/// into it. Work-items that wait at different barriers all go on, as they do on hardware; so do
/// lanes that wait for each other at different warp operations.
void containWaits(llvm::Function& kernel, const TargetTraits& traits);

/// The same for a finished kernel whose work-items all reach the same barriers, so that they need
/// no vote. One barrier in one loop is a shape that PoCL compiles correctly.
void waitAtOneBarrier(llvm::Function& kernel);

/// In place of waitInOnePlace, if containWaits will follow: until no work-item waits at one of the
/// barriers that the kernel has now, none passes a later one.
void giveBarriersPriority(llvm::Function& kernel);
void givePriority(llvm::CallInst& barrier);

}  // namespace twofold::compiler
