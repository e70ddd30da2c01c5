// Finds code that only some work-items of a group may reach. OpenCL forbids barriers there, but on
// GPUs `if (outside) return;` before a barrier works, and programs rely on it.
//
// Errs towards yes.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Function.h>

namespace twofold::compiler {

class Divergence {
 public:
  explicit Divergence(llvm::Function& kernel);

  bool isDivergent(const llvm::BasicBlock* block) const { return divergent_.contains(block); }
  /// The blocks at whose end work-items may part.
  llvm::ArrayRef<llvm::BasicBlock*> branches() const { return branches_; }
  /// The blocks between a branch and the place where its paths meet again.
  llvm::SetVector<llvm::BasicBlock*> regionOf(llvm::BasicBlock* branching) const;
  /// That place. Null if they never do.
  llvm::BasicBlock* joinOf(llvm::BasicBlock* branching) const;

 private:
  void addInfluence(llvm::BasicBlock* branching);

  llvm::PostDominatorTree tree_;
  llvm::SetVector<llvm::Instruction*> varying_;
  llvm::DenseSet<const llvm::BasicBlock*> divergent_;
  llvm::SmallVector<llvm::BasicBlock*> branches_;
};

bool hasDivergentBarrier(llvm::Function& kernel);

}  // namespace twofold::compiler
