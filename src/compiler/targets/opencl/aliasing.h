// LLVM's memory has no type, but C lets a driver assume that accesses of different types do not
// overlap. Decides which accesses can be printed as a plain C type.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instruction.h>

namespace twofold::compiler {

class Aliasing {
 public:
  bool needsMayAlias(const llvm::Instruction& loadOrStore);

 private:
  /// For each object seen: the one type that it is accessed as, or null.
  llvm::DenseMap<const llvm::Value*, llvm::Type*> soleTypes_;
};

}  // namespace twofold::compiler
