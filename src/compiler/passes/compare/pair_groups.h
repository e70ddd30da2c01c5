// Lets the two groups that run a chunk compare their writes while they run. The shadow sends
// address and value, or its hash, through a mailbox in global memory. The primary waits for that,
// and commits the write only if it agrees. A cell carries its own tag, so no fence is needed.
//
// Groups take sides in the order of their arrival, and draw chunks in order, so the oldest
// unfinished chunk has both twins whenever two groups run at once. If a wait runs out even so, the
// twins go on alone, and only their fingerprints are compared, as they always are at the end.
//
// Misses a fault in a unit that runs both twins, and a flip between comparison and commit.
#pragma once

#include "compiler/passes/compare/fingerprint.h"

namespace twofold::compiler {

class GroupPairing {
 public:
  /// Instruments the writes, after the fingerprint has, and before the shadow is separated.
  GroupPairing(llvm::Function& kernel, KernelFacts& facts, const Fingerprint& fingerprint,
               const Variant& variant);

  /// In the leader, once. Returns the group's side.
  llvm::Value* emitArrival(Builder& builder) const;
  /// In the leader, for each chunk. A barrier must follow.
  void emitMeeting(Builder& builder, llvm::Value* chunk) const;
  /// In every work-item, after that barrier.
  void emitBeginChunk(Builder& builder, llvm::Value* chunk) const;

 private:
  void emitCheck(Builder& builder, llvm::ArrayRef<llvm::Value*> words) const;
  void emitExchange(Builder& builder, llvm::ArrayRef<llvm::Value*> message) const;

  Variant variant_;
  uint32_t messageCells_ = 1;
  llvm::GlobalVariable* mailbox_;
  /// This work-item's first cell.
  llvm::AllocaInst* firstCell_;
  /// The chunk plus one, or 0 once the work-item has gone on alone.
  llvm::AllocaInst* tag_;
  /// The stores until the next exchange, times the mailbox's depth, plus the next place in it.
  llvm::AllocaInst* progress_;
  llvm::AllocaInst* difference_;
};

}  // namespace twofold::compiler
