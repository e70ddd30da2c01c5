// Every access to memory in a finished kernel, Twofold's own too, and the range check that keeps a
// corrupt address from reaching the hardware.
#pragma once

#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {

struct AnyAccess : MemoryAccess {
  unsigned space = kGlobalSpace;
  uint64_t alignment = 1;
  /// No fault can change its address.
  bool fixed = false;
  /// The arguments and variables that its address seems to come from.
  llvm::SmallVector<const llvm::Value*, 2> likely;
};

/// Refuses a kernel with an access whose reach it cannot tell.
std::vector<AnyAccess> findAccesses(llvm::Function& kernel);

/// A constant distance from a variable or a parameter's own storage.
bool isFixedAddress(const llvm::Value* address);

/// Skips each access that is misaligned, or lies in none of the kernel's variables and none of the
/// launch's buffers, and runs `onWild` there instead.
void guardAccesses(llvm::Function& kernel, llvm::ArrayRef<AnyAccess> accesses,
                   const KernelManifest& manifest, const CompileRequest& request,
                   llvm::function_ref<void(Builder&)> onWild);

}  // namespace twofold::compiler
