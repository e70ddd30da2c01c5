// Lets a launch of a few groups stand for a part of the original grid. Assumes virtual ids.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// The part is a box; for a tracer, a run of groups.
void placeOnPart(llvm::Function& kernel, Instrument instrument);

/// In PTX: waits for the launch in front before it does anything else, so that it can be started
/// while that one ends. It does not let the next one in sooner: blocks that wait take up room.
void startEarly(llvm::Function& kernel);

}  // namespace twofold::compiler
