// What the passes that move loads of PTX may do elsewhere, or at another time.
#pragma once

#include "compiler/ir/memory_access.h"

namespace twofold::compiler {

/// One that is neither volatile nor atomic.
bool isPlainGlobalLoad(const MemoryAccess& access);
/// A plain one from memory that does not change while the kernel runs.
bool isConstantLoad(const MemoryAccess& access);

/// Whether any lane may compute it at any time, and gets the same from the same operands. Ids
/// count as such.
bool followsFromOperands(const llvm::Instruction& instruction);

}  // namespace twofold::compiler
