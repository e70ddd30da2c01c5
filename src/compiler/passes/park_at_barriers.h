// Makes work-items that returned stand in at the kernel's barriers until no one votes from the
// body. Needs TargetTraits::votingBarrier.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// The builder stands at the one end of the body. `beforeVote` runs in each round of waiting.
void parkAtBarriers(Builder& builder, llvm::function_ref<void(Builder&)> beforeVote = nullptr);

}  // namespace twofold::compiler
