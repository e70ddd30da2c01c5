// clang compiles `v[i].y = f` as a load, an insertion and a store of the whole vector. This makes
// it a store of the lane, so that the buffer does not count as read, and work-items that write
// different lanes do not race.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void narrowLaneStores(llvm::Function& kernel);

}  // namespace twofold::compiler
