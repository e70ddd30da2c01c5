// Where the printed code needs an FP_CONTRACT pragma, so that the driver may fuse just what it
// could in the source. Each function gives the pragma's setting, or null for none.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

class Contraction {
 public:
  explicit Contraction(const llvm::Function& kernel);

  const char* ofKernel() const;
  /// Where only a part of the kernel is under a pragma, each operation there gets its own.
  const char* of(const llvm::Instruction& instruction) const;

 private:
  bool hasDefault_ = false;
  bool hasFused_ = false;
  bool hasSeparate_ = false;
};

}  // namespace twofold::compiler
