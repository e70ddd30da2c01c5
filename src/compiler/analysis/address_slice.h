// Splits a kernel into what decides its accesses to buffers, and what depends on data. Refuses it
// if the two overlap, so that one trace holds for all contents and all addresses of its buffers.
//
// Errs towards refusal. Besides a buffer's contents, these count as data: local memory, what
// work-items tell each other, the bits of an address, and floating-point products, which a driver
// may fuse differently once their other uses are gone.
#pragma once

#include <vector>

#include "compiler/analysis/ptx_facts.h"

namespace twofold::compiler {

struct AddressSlice {
  /// Those that reach buffers.
  std::vector<MemoryAccess> accesses;
  /// All that depends on data or has an effect, the accesses included, but no branch.
  std::vector<llvm::Instruction*> rest;
};

// Both assume a kernel that its language's analysis has accepted, with one return.
AddressSlice sliceOpenClKernel(llvm::Function& kernel);
AddressSlice slicePtxKernel(llvm::Function& kernel, const AddressOrigins& origins,
                            const PtxFacts& found);

}  // namespace twofold::compiler
