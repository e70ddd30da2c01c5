// The places in a finished kernel that a fault can hit: each result that costs an instruction, and
// the value and the address that each write takes, after any hashing.
#pragma once

#include "compiler/injection/accesses.h"

namespace twofold::compiler {

struct Site {
  llvm::Instruction* instruction = nullptr;
  /// Without it, the result.
  std::optional<unsigned> operand;
  SiteKind kind = SiteKind::Integer;
};

/// In the order of the kernel's blocks and instructions.
std::vector<Site> findSites(llvm::Function& kernel, llvm::ArrayRef<AnyAccess> accesses);

/// Replaces the site's value by what `change` makes of its bits. `change` gets 32 or 64 of them,
/// and how many are real. Of a vector it gets one element, which `choice` picks.
using ChangeBits = llvm::function_ref<llvm::Value*(Builder&, llvm::Value* bits, unsigned width)>;
void rewriteSite(const Site& site, size_t choice, ChangeBits change);

}  // namespace twofold::compiler
