// Values as 32-bit words, which is how they are hashed and exchanged.
#pragma once

#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {

llvm::Value* low(Builder& builder, llvm::Value* wide);
llvm::Value* high(Builder& builder, llvm::Value* wide);
llvm::Value* widen(Builder& builder, llvm::Value* word);

/// A word that changes whenever one half of a 64-bit value does.
llvm::Value* emitFolded(Builder& builder, llvm::Value* wide);

/// All that decides what a write leaves in memory, but for its address.
llvm::SmallVector<llvm::Value*> emitWrittenWords(Builder& builder, const MemoryAccess& write);

}  // namespace twofold::compiler
