// A resident group runs its original groups one after another, and would wait for memory in each.
// So before a batch of them, its lanes fetch into the cache what that batch will load: each lane
// works out the addresses of a work-item of another group.
//
// Only an address that is sure to be loaded is fetched, and only if it and the branches before its
// load follow from ids and parameters alone. Of a loop, that is the first round.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// The builder stands in front of `body`, whose ids are still placeholders. The batch runs along x
/// from the current group to before `end` (i32). Adds no branch. Gives the most groups that a batch
/// should have, or nothing if there is nothing to fetch.
std::optional<unsigned> prefetchLoads(Builder& builder, llvm::BasicBlock& body, llvm::Value* end);

}  // namespace twofold::compiler
