// Lifts one PTX kernel, with all that it calls inlined, to LLVM IR.
//
// The lifter is thin: it gives a meaning to registers, control flow, parameters, ids, barriers and
// the 64-bit arithmetic of addresses. Every other instruction keeps its text, so the driver sees
// the user's arithmetic. Addresses stay integers.
#pragma once

#include <memory>

#include <llvm/IR/Module.h>

#include "ptx/syntax.h"

namespace twofold::compiler {

struct LiftOptions {
  /// Appears in errors.
  std::string_view fileName;
  /// The output holds its own copy of each module variable, so constants can stay in their bank.
  bool copiesVariables = false;
};

/// Adds the kernel to an empty module. Each argument points to one of its parameters. Throws a
/// Refusal, or a ptx::SyntaxError for what no assembler would take.
llvm::Function& liftKernel(const ptx::Module& source, const ptx::Function& kernel,
                           const LiftOptions& options, llvm::Module& module);

/// Whether a lifted kernel has PTX's alloca.
bool allocatesOnStack(const llvm::Function& kernel);

}  // namespace twofold::compiler
