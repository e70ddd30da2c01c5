// Finds the barriers and warp operations of a PTX kernel that may run after some threads of the
// block have returned. The hardware leaves such threads out. Under protection they have not exited,
// so the others would wait for them for ever.
//
// Assumes one return. Errs towards yes.
#pragma once

#include <vector>

#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

struct EarlyReturns {
  /// Some Primitive::Barrier may run after a return, or while a warp operation waits.
  bool beforeBarrier = false;
  /// If some warp operation may run after a return: all that can run while it waits, in order.
  std::vector<llvm::CallInst*> warpOperations;
};

/// Refuses a kernel in which a named, counted or reducing barrier is among them.
EarlyReturns findEarlyReturns(llvm::Function& kernel);

}  // namespace twofold::compiler
