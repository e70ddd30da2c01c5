// Decides whether two correct runs of a lifted PTX kernel must agree, and finds its roots: the
// parameter words and module variables that its accesses take their addresses from.
//
// Like the analysis of OpenCL kernels, it foresees only some data races.
#pragma once

#include "compiler/analysis/address_origins.h"
#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

/// An access that may reach global memory.
struct GlobalAccess {
  MemoryAccess access;
  AddressOrigin origin;
  bool isLogged = false;
};

struct PtxFacts {
  /// Its arguments are the parameters, then the roots.
  KernelManifest manifest;
  /// For each source that is a root, its place among the arguments.
  std::map<unsigned, unsigned> argumentOf;
  std::vector<GlobalAccess> accesses;
  std::vector<ImageWrite> imageWrites;
  std::vector<llvm::Instruction*> outputs;
  /// Those that may read or write .local memory.
  std::vector<llvm::Instruction*> privateAccesses;
  // Only under Variant::logging.
  /// The reads of clocks and of the set of active lanes.
  std::vector<llvm::Instruction*> timings;
  std::vector<GroupAccess> groupAccesses;
};

/// The name, the parameters and the required group size.
KernelManifest describePtxKernel(const ptx::Function& source);

PtxFacts analysePtxKernel(llvm::Function& kernel, const ptx::Function& source,
                          const AddressOrigins& origins, Logging logging);

}  // namespace twofold::compiler
