// Finds the values of a kernel that differ between two correct runs, and the loops in which it may
// wait for one of them to change. It serves all languages.
#pragma once

#include <vector>

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>

#include "compiler/ir/memory_access.h"

namespace twofold::compiler {

/// An access that may reach a group's own memory, and no buffer.
struct GroupAccess {
  MemoryAccess access;
  /// Null if it may be any.
  llvm::Value* variable = nullptr;
};

/// Whether the order of threads shows in its result, or in what it leaves in a group's memory.
bool showsOrder(const MemoryAccess& atomic, bool inGroupMemory);

/// The accesses to those of a group's variables that such an atomic updates. `atomicsAnywhere` says
/// that one may update any.
std::vector<GroupAccess> accessesToVaryingVariables(llvm::ArrayRef<MemoryAccess> groupAccesses,
                                                    bool atomicsAnywhere);

class Waits {
 public:
  explicit Waits(llvm::Function& kernel);

  /// Whether a loop goes on for as long as this access keeps giving some value. A loop that retries
  /// a compare-and-swap with what it found, or that draws numbers from a counter, is no wait. An
  /// ordinary load waits only in a loop with a fence or a nap.
  bool mayWaitAt(const MemoryAccess& access, bool seesOtherGroups) const;
  /// Whether it is in a loop that leaves its address as it is.
  bool repeats(const MemoryAccess& access) const;

 private:
  bool isLockFreeSwap(llvm::Instruction& instruction) const;
  bool mayPoll(const MemoryAccess& atomic, const llvm::Cycle& cycle) const;
  bool decidesExit(const MemoryAccess& load, const llvm::Cycle& cycle) const;

  llvm::CycleInfo cycles_;
  /// Those that hold a fence or a nap, however deep.
  llvm::DenseSet<const llvm::Cycle*> fenced_;
  llvm::DominatorTree dominators_;
};

/// The values that depend on what these loads give, also by way of a group's memory, and that are
/// not computed from the thread's own id. Two threads may well have the same one.
llvm::DenseSet<const llvm::Value*> valuesFromData(
    llvm::Function& kernel, llvm::ArrayRef<llvm::Instruction*> loads,
    const llvm::SmallPtrSetImpl<llvm::Instruction*>& bufferWrites);

}  // namespace twofold::compiler
