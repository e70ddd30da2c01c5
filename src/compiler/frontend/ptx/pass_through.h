// Lifts an instruction without giving it a meaning: its text stays, with values in place of names.
#pragma once

#include "compiler/frontend/ptx/instruction_table.h"
#include "compiler/frontend/ptx/operands.h"

namespace twofold::compiler {

class PassThrough {
 public:
  /// Reads the operands. `instruction` may be a rewritten form of the one that `operands` is for.
  PassThrough(Builder& builder, const Operands& operands, const ptx::Instruction& instruction);

  /// Emits the instruction and writes its results. Apart, so that a guard covers nothing else.
  llvm::CallInst* emit();

 private:
  std::string renderDestination(const ptx::Operand& operand);
  std::string renderSource(const ptx::Operand& operand, const std::optional<ptx::Type>& visibleAs);
  std::string renderAddress(const ptx::Operand& address);
  std::string renderValue(const ptx::Operand& operand, bool isData);
  std::string renderHalves(llvm::Value* value);
  std::string add(llvm::Value* value);

  Builder* builder_;
  const Operands* operands_;
  const ptx::Instruction* instruction_;
  InstructionRule rule_;
  std::string text_;
  llvm::SmallVector<llvm::Value*> values_;
  llvm::SmallVector<llvm::AllocaInst*> destinations_;
  MemoryAccess access_;
};

}  // namespace twofold::compiler
