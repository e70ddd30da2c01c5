// Makes two runs of a kernel agree although some of its values vary: the primary appends each such
// value to a log, and the shadow takes it from there. The shadow follows a whole chunk behind, and
// touches no memory that may change, so it needs no mirror and never waits as the kernel does.
//
// Addresses and operands of logged accesses still go into the fingerprints. Misses a fault in the
// access itself: a wrong value that an atomic, a load or a clock gives reaches both replicas.
//
// Assumes self-placement, and TargetTraits::deviceFence.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

/// The accesses, other than the writes to buffers, that the fingerprint must take.
std::vector<BufferWrite> accessesAroundLog(const KernelFacts& facts);

class ValueLog {
 public:
  /// Instruments the logged values. Call it after the fingerprint, which then hashes them as
  /// logged.
  ValueLog(llvm::Function& kernel, const KernelFacts& facts, const CompileRequest& request);

  /// For a group's leader. Gives the side that the group runs, which is none if it is the shadow's
  /// and the primary does not begin in time.
  llvm::Value* emitAwaitLead(Builder& builder, llvm::Value* side) const;
  /// For a shadow's leader. Waits for the primary's chunk, which a resident group is sure to run,
  /// and says whether its log is whole.
  static llvm::Value* emitAwaitChunk(Builder& builder, llvm::Value* chunk);
  void emitBeginChunk(Builder& builder, llvm::Value* chunk) const;

 private:
  void exchange(llvm::Instruction& instruction) const;
  void emitExchange(Builder& builder, llvm::ArrayRef<llvm::AllocaInst*> words) const;
  void emitTurnPage(Builder& builder, llvm::Value* isPrimary) const;

  llvm::Function* kernel_;
  /// OpenCL C gives no other way to order accesses between groups.
  bool isVolatile_;
  /// The thread's next word, and how many its page has left before the link.
  llvm::AllocaInst* cursor_;
  llvm::AllocaInst* left_;
  /// 1, or 0 once the log is full.
  llvm::AllocaInst* step_;
};

}  // namespace twofold::compiler
