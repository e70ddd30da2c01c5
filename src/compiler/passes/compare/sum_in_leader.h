// On a CPU, atomics in every work-item cost many times what a short kernel does, and keep it from
// being vectorised. So each work-item leaves its short fingerprint in local memory, and the group's
// first adds them all to the chunk's record.
#pragma once

#include "compiler/passes/compare/fingerprint.h"

namespace twofold::compiler {

class LeaderSum {
 public:
  /// Whether every device has room for it beside the kernel's own local memory.
  static bool fitsBeside(llvm::ArrayRef<llvm::Value*> localMemory);

  explicit LeaderSum(llvm::Function& kernel);

  /// In each work-item, after its last write. A group that is too large publishes as usual.
  void emitDeposit(Builder& builder, const Fingerprint& fingerprint, llvm::Value* record,
                   const TargetTraits& traits) const;
  /// In each work-item, behind a barrier that follows the deposits.
  void emitPublish(Builder& builder, llvm::function_ref<llvm::Value*()> emitRecord) const;

 private:
  std::array<llvm::GlobalVariable*, 2> hashes_{};
};

}  // namespace twofold::compiler
