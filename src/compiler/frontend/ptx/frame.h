// The registers, parameters and labels of one PTX function, for one call of it.
#pragma once

#include <map>
#include <set>

#include "compiler/ir/primitives.h"
#include "ptx/syntax.h"

namespace twofold::compiler {

/// The bytes of a call's argument or result, in variables that become registers.
class ParameterWords {
 public:
  ParameterWords(llvm::Function& kernel, const ptx::Variable& variable);

  bool holds(int64_t offset, unsigned bits) const;
  llvm::Value* read(Builder& builder, uint64_t offset, unsigned bits) const;
  void write(Builder& builder, uint64_t offset, llvm::Value* value) const;
  unsigned wordBits() const { return wordBits_; }
  uint64_t bytes() const { return words_.size() * wordBits_ / 8; }

 private:
  unsigned wordBits_;
  std::vector<llvm::AllocaInst*> words_;
};

struct Frame {
  explicit Frame(const ptx::Function& lifted, const Frame* calling = nullptr);

  const ptx::Function* function;
  const Frame* caller;
  /// Where ret goes. Null in the kernel.
  llvm::BasicBlock* continuation = nullptr;
  /// By the index of their first instruction.
  std::map<uint32_t, llvm::BasicBlock*> blocks;
  std::map<ptx::Binding, llvm::AllocaInst*> registers;
  std::map<const ptx::Variable*, ParameterWords> parameters;
  /// The parameters whose address is taken, which moves them to local memory.
  std::set<const ptx::Variable*> addressed;
  /// The registers that wgmma uses while later instructions run. Moves into them must stay put.
  std::set<ptx::Binding> asynchronous;
  /// The registers that become an argument or a result, and that no sum or move here reads.
  std::set<ptx::Binding> onlyPassedOn;
};

}  // namespace twofold::compiler
