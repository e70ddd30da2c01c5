// Makes work-items that returned stand in at the kernel's barriers until no one votes from the
// body. Needs TargetTraits::votingBarrier.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// The builder stands at the one end of the body.
void parkAtBarriers(Builder& builder);

}  // namespace twofold::compiler
