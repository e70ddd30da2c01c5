// What decides, in a running work-item, whether a site is hit: one kind for each Injection.
#pragma once

#include "compiler/injection/sites.h"
#include "manifest/injection_block.h"

namespace twofold::compiler {

/// The place of a word of the InjectionBlock.
#define TWOFOLD_BLOCK_WORD(builder, member) emitBlockWord(builder, offsetof(InjectionBlock, member))
#define TWOFOLD_BLOCK_VALUE(builder, member) \
  emitBlockValue(builder, offsetof(InjectionBlock, member))

llvm::Value* emitBlockWord(Builder& builder, size_t offset);
/// Fresh from memory if it is part of the status, which other groups write.
llvm::Value* emitBlockValue(Builder& builder, size_t offset);
llvm::Value* emitHasMode(Builder& builder, uint32_t bit);

class FaultLogic {
 public:
  /// `start` is at the kernel's start.
  static std::unique_ptr<FaultLogic> create(Injection injection, Builder& start);
  virtual ~FaultLogic() = default;

  /// The sites of one block, numbered from `first`.
  virtual void instrument(llvm::ArrayRef<Site> sites, uint32_t first) = 0;
  virtual void beginStrand(Builder& builder, llvm::Value* strand) = 0;
  virtual void beginTurn(Builder& /*builder*/) {}
  virtual void endStrand(Builder& /*builder*/, llvm::Value* /*strand*/) {}
  /// Whether this work-item's registers may have been hit.
  virtual llvm::Value* emitTouched(Builder& builder) = 0;
  /// What InjectionStatus::fired gets from this work-item, or 0.
  virtual llvm::Value* emitFired(Builder& builder) = 0;
};

}  // namespace twofold::compiler
