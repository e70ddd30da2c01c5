// Decides whether two correct runs of a kernel must agree, and selects what the passes rewrite.
//
// Assumes a flattened kernel with lowered built-ins. Refuses what makes runs differ by design. It
// does not find plain data races: those show as a mismatch.
#pragma once

#include <vector>

#include "compiler/analysis/early_returns.h"
#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"
#include "manifest/manifest.h"

namespace twofold::compiler {

/// A store or atomic that reaches a buffer.
struct BufferWrite {
  MemoryAccess access;
  /// The arguments that it may go through; usually one.
  llvm::SmallVector<llvm::Argument*, 1> candidates;
  /// In PTX, the primary's address (i64), where it stands in for argument and offset. Then there
  /// may be no candidates.
  llvm::Value* untranslated = nullptr;
  /// In PTX, a condition without which the write must not reach memory.
  llvm::Value* permitted = nullptr;
};

/// A write to an image or a surface. Its operands from `firstPlaceOperand` on say where, and those
/// from `firstColourOperand` on say what.
struct ImageWrite {
  llvm::CallInst* call = nullptr;
  unsigned argument = 0;
  unsigned firstPlaceOperand = 1;
  unsigned firstColourOperand = 0;
};

struct KernelFacts {
  KernelManifest manifest;
  std::vector<BufferWrite> writes;
  std::vector<ImageWrite> imageWrites;
  std::vector<llvm::Instruction*> outputs;
  EarlyReturns earlyReturns;
};

KernelFacts analyseKernel(llvm::Function& kernel);

/// Where a write goes, in terms that are the same in both replicas.
struct LogicalAddress {
  llvm::Value* argument;  ///< i32
  llvm::Value* offset;    ///< i64, in bytes
};

LogicalAddress emitLogicalAddress(Builder& builder, const BufferWrite& write);

}  // namespace twofold::compiler
