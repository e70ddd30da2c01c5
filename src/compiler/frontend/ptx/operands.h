// Turns the operands of one PTX instruction into LLVM values, and its results back into registers.
#pragma once

#include "compiler/frontend/ptx/frame.h"
#include "compiler/frontend/ptx/module_variables.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {

/// What all frames of one kernel share.
struct LiftContext {
  const ptx::Module* source;
  std::string_view fileName;
  llvm::Function* kernel;
  Builder builder;
  ModuleVariables variables;
  /// Nothing recurses, so all calls of a function can use one copy of its .local variables.
  std::map<const ptx::Variable*, llvm::AllocaInst*> localMemory;
};

class Operands {
 public:
  Operands(LiftContext& context, Frame& frame, const ptx::Instruction& instruction)
      : context_(&context), frame_(&frame), instruction_(&instruction) {}

  /// Throws a SyntaxError at the instruction.
  [[noreturn]] void fail(std::string_view message) const;
  const ptx::Operand& operator[](size_t index) const;
  /// The elements of a vector, or else the operand itself.
  static llvm::ArrayRef<ptx::Operand> lanesOf(const ptx::Operand& operand);

  /// The variable that an operand names, in the function or in the module.
  std::optional<ptx::Binding> find(const ptx::Operand& operand) const;
  bool isRegister(const ptx::Operand& operand) const;
  llvm::AllocaInst* registerOf(const ptx::Operand& operand) const;
  ParameterWords& wordsOf(const ptx::Variable& parameter) const;
  llvm::AllocaInst* localMemoryOf(const ptx::Variable& variable) const;

  /// A register as wide as it is; the address of a variable in `addressBits`. Without the offset.
  llvm::Value* readName(const ptx::Operand& operand, unsigned addressBits) const;
  /// Any scalar, cut or widened to the type.
  llvm::Value* read(const ptx::Operand& operand, const ptx::Type& type) const;
  void write(const ptx::Operand& operand, llvm::Value* value, bool extendSign = false) const;

 private:
  llvm::Value* readSpecialRegister(const ptx::Operand& operand) const;
  llvm::Value* addressOf(const ptx::Variable& variable) const;

  LiftContext* context_;
  Frame* frame_;
  const ptx::Instruction* instruction_;
};

/// A move that no pass sees through.
llvm::Value* emitMove(Builder& builder, llvm::Value* value);

}  // namespace twofold::compiler
