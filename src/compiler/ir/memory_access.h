// One description for loads, stores and the calls that act like them. A front end annotates the
// calls that it knows; a call that takes a buffer's address and has no annotation is refused.
#pragma once

#include <optional>

#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

enum class AccessKind : uint8_t {
  Read,
  Write,
  // Atomics whose final result is the same in any order, as long as only one kind is used.
  AtomicAdd,
  AtomicMin,
  AtomicMax,
  AtomicAnd,
  AtomicOr,
  AtomicXor,
  /// Exchanges, and floating-point arithmetic.
  AtomicOrderDependent,
};

struct MemoryAccess {
  llvm::Instruction* instruction = nullptr;
  AccessKind kind = AccessKind::Read;
  unsigned pointerOperand = 0;
  /// The operands that decide what is written are [firstValueOperand, endValueOperand).
  unsigned firstValueOperand = 0;
  unsigned endValueOperand = 0;
  uint64_t bytes = 0;
  /// Added to the pointer. Only in PTX, where the pointer is an integer.
  int64_t displacement = 0;

  llvm::Value* pointer() const { return instruction->getOperand(pointerOperand); }
  llvm::MutableArrayRef<llvm::Use> values() const {
    return {instruction->op_begin() + firstValueOperand, instruction->op_begin() + endValueOperand};
  }
  bool atomic() const { return kind >= AccessKind::AtomicAdd; }
};

void annotate(const MemoryAccess& access);
void removeAnnotation(llvm::CallInst& call);
std::optional<MemoryAccess> memoryAccessOf(llvm::Instruction& instruction);

/// Marks a call whose effect the user sees at once, such as printf. It only reads its operands.
void markOutput(llvm::CallInst& call);
bool isOutput(const llvm::Instruction& instruction);

/// Marks a call whose result differs between the work-items of a group, whatever its operands.
void markVarying(llvm::CallInst& call);
bool isVarying(const llvm::Instruction& instruction);

/// Marks a call whose result is equal in all work-items of a group, whatever its operands.
void markUniform(llvm::CallInst& call);
bool isUniform(const llvm::Instruction& instruction);

}  // namespace twofold::compiler
