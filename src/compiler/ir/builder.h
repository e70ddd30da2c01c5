// Structured code for passes. The builder must stand in front of an instruction, and is left in
// front of that same instruction.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

void emitIf(Builder& builder, llvm::Value* condition, llvm::function_ref<void()> body);

void emitBranchIf(Builder& builder, llvm::Value* condition, llvm::BasicBlock* target);
void emitReturnIf(Builder& builder, llvm::Value* condition);

/// for (i = begin; i < end; i += step), unsigned.
void emitFor(Builder& builder, llvm::Value* begin, llvm::Value* end, llvm::Value* step,
             llvm::function_ref<void(llvm::Value*)> body);

/// Runs an existing instruction only if the condition holds. Otherwise its result is zero.
void executeOnlyIf(llvm::Instruction& instruction, llvm::Value* condition);

/// A private variable, which `simplify` turns into registers.
llvm::AllocaInst* createVariable(llvm::Function& kernel, llvm::Type* type, const llvm::Twine& name);
llvm::AllocaInst* createWord(llvm::Function& kernel, const llvm::Twine& name);
llvm::Value* load(Builder& builder, llvm::AllocaInst* variable);
/// A word that the whole group shares.
llvm::GlobalVariable* createLocalWord(llvm::Function& kernel, const llvm::Twine& name);
llvm::GlobalVariable* createLocalVariable(llvm::Function& kernel, llvm::Type* type,
                                          const llvm::Twine& name);

/// Puts an empty block that holds only the variables in front of the body. Returns its branch.
llvm::Instruction* prependBlock(llvm::Function& kernel);
/// Replaces `kernel` by the function that it returns, which has these parameters too.
llvm::Function& appendParameters(llvm::Function& kernel, llvm::ArrayRef<llvm::Type*> added);
/// Makes all returns meet in one block. Returns its return.
llvm::Instruction* unifyReturns(llvm::Function& kernel);

/// Counting x fastest.
llvm::Value* emitLinear(Builder& builder, Primitive id, Primitive size, const llvm::Twine& name);
llvm::Value* emitLinearLocalId(Builder& builder);
llvm::Value* emitGroupSize(Builder& builder);
/// The group's place in the original grid, counting x fastest.
llvm::Value* emitLinearGroupId(Builder& builder);

/// Whether `wanted` is `actual` or kAnywhere.
llvm::Value* emitMatches(Builder& builder, llvm::Value* wanted, llvm::Value* actual);

/// (index + shift) % count, for an index and a shift below the count.
llvm::Value* emitWrapped(Builder& builder, llvm::Value* index, llvm::Value* shift,
                         llvm::Value* count);

llvm::Value* emitWord(Builder& builder, llvm::Value* base, llvm::Value* index);
llvm::Value* emitWord(Builder& builder, llvm::Value* base, unsigned index);
llvm::Value* emitSlotWord(Builder& builder, unsigned index);
llvm::Value* emitHalted(Builder& builder);
llvm::Value* emitChunkRecord(Builder& builder, llvm::Value* replica, llvm::Value* chunk);
/// Notes that the twins of this group disagreed about a store.
void emitDispute(Builder& builder);
/// Notes that a chunk starts on a unit.
void emitOpenRecord(Builder& builder, llvm::Value* record, llvm::Value* chunk, llvm::Value* unit);
/// Notes that a chunk was run, and on which unit it ended.
void emitCloseRecord(Builder& builder, llvm::Value* record, llvm::Value* unit);

/// Only where TargetTraits::deviceFence.
void emitDeviceFence(Builder& builder);
/// For a word that other groups write, and that so must not come from this unit's cache.
llvm::Value* loadFresh(Builder& builder, llvm::Value* word);
llvm::Value* emitAtomic(Builder& builder, llvm::AtomicRMWInst::BinOp operation,
                        llvm::Value* pointer, llvm::Value* operand);

/// The scalar or vector that an array is made of, or, for a structure, an integer of its alignment.
llvm::Type* storageElement(llvm::Type* type, const llvm::DataLayout& layout);

}  // namespace twofold::compiler
