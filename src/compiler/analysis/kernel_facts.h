// Decides whether two correct runs of a kernel must agree, and selects what the passes rewrite.
//
// Assumes a flattened kernel with lowered built-ins. Refuses what makes runs differ by design,
// unless it is to be logged. A data race that it does not foresee shows as a mismatch.
#pragma once

#include <vector>

#include <llvm/IR/ValueHandle.h>

#include "compiler/analysis/early_returns.h"
#include "compiler/analysis/varying_values.h"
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
  llvm::WeakTrackingVH untranslated;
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
  // Only under Variant::logging.
  /// The instructions whose results are logged.
  std::vector<llvm::Instruction*> logged;
  /// Those of them that read a buffer. Their addresses are hashed as those of writes are.
  std::vector<BufferWrite> loggedReads;
  /// The accesses to variables of the group whose loads are logged. They are hashed too.
  std::vector<GroupAccess> groupAccesses;

  /// Takes those accesses, and logs what they give.
  void logGroupAccesses(std::vector<GroupAccess> accesses);
};

KernelFacts analyseKernel(llvm::Function& kernel, Logging logging);

/// Where a write goes, in terms that are the same in both replicas.
struct LogicalAddress {
  llvm::Value* argument;  ///< i32
  llvm::Value* offset;    ///< i64, in bytes
};

LogicalAddress emitLogicalAddress(Builder& builder, const BufferWrite& write);

}  // namespace twofold::compiler
