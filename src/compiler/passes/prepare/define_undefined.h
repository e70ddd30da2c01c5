// Makes undefined values zero. Kernels store padding, and copy scratch memory that they never
// wrote; left alone, that would differ between replicas and raise a false alarm.
//
// Reads outside a buffer stay undefined.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// Covers undefined operands, unused vector lanes and private memory.
void defineUndefined(llvm::Function& kernel);

/// Its two halves, for a caller that knows better when private memory is first used.
void defineUndefinedOperands(llvm::Function& kernel);
void emitZeroPrivateMemory(Builder& builder, llvm::AllocaInst& variable);

/// The local variables and local arguments that the kernel uses.
llvm::SmallVector<llvm::Value*> localMemoryOf(llvm::Function& kernel);

/// Run by a whole group; a barrier must follow.
void emitZeroLocalMemory(Builder& builder, llvm::ArrayRef<llvm::Value*> memory,
                         const TargetTraits& traits);

}  // namespace twofold::compiler
