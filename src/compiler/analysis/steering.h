// Whether what a kernel loads can decide which stores it makes. If not, even a race leaves the
// addresses of both replicas' stores equal, and a difference between them is a fault.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Instruction.h>

namespace twofold::compiler {

/// Errs towards true: any branch counts, and so does any memory that is not a buffer.
bool steersStores(llvm::Instruction& load,
                  const llvm::SmallPtrSetImpl<llvm::Instruction*>& bufferWrites);

}  // namespace twofold::compiler
