// Makes undefined values zero. Kernels store padding, and copy scratch memory that they never
// wrote; left alone, that would differ between replicas and raise a false alarm.
//
// Reads outside a buffer stay undefined.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// Covers undefined operands, unused vector lanes and private memory.
void defineUndefined(llvm::Function& kernel);

/// The local variables and local arguments that the kernel uses.
llvm::SmallVector<llvm::Value*> localMemoryOf(llvm::Function& kernel);

/// Run by a whole group; a barrier must follow.
void emitZeroLocalMemory(Builder& builder, llvm::ArrayRef<llvm::Value*> memory,
                         const TargetTraits& traits);

}  // namespace twofold::compiler
