// The steps of finalising that fit a kernel to NVPTX.
#pragma once

#include <llvm/IR/Function.h>

#include "manifest/manifest.h"

namespace twofold::compiler {

/// Replaces the functions of twofold/offload/abi.h, and those of <cmath> with libdevice's, which it
/// leaves undefined.
void lowerCalls(llvm::Function& kernel);

/// For an optimised kernel. `pointers` are the offsets of those among its parameters.
void describePointers(llvm::Function& kernel, llvm::ArrayRef<uint64_t> pointers,
                      KernelManifest& manifest);

/// Tells the inference of address spaces which loaded pointers lead to global memory: the captured
/// ones, and all others unless the kernel stores an address of private or group memory.
void markGlobalPointers(llvm::Function& kernel);

/// Once address spaces are known. LLVM 22 would drop the order and the scope of these.
void lowerAtomicUpdates(llvm::Function& kernel);

}  // namespace twofold::compiler
