// Which bytes of a private or local variable an access may touch, so that an address that is kept
// in a structure can be told from the numbers beside it.
#pragma once

#include <llvm/IR/Instruction.h>

namespace twofold::compiler {

class VariableBytes {
 public:
  VariableBytes(const llvm::Value* pointer, uint64_t size, const llvm::DataLayout& layout);

  bool mayOverlap(const VariableBytes& other) const;

 private:
  /// Null if it may be any whose address is passed around.
  const llvm::Value* variable_ = nullptr;
  /// It touches `size_` bytes from `offset_` plus some multiple of `stride_`.
  int64_t offset_ = 0;
  int64_t stride_ = 0;
  int64_t size_;
};

}  // namespace twofold::compiler
