// A wait for another group that always ends. It stays one instruction until faults are injected, so
// that none can lift its bound, and the time that it takes does not count as sites.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// Reads a cell of the mail until it has the tag, for at most Parameter::Patience, or until another
/// wait of the launch has run out. `seen` is what it held when last read. Returns what it holds.
llvm::Value* emitAwait(Builder& builder, llvm::Value* cell, llvm::Value* seen, llvm::Value* tag);

void expandAwaits(llvm::Function& kernel);

}  // namespace twofold::compiler
