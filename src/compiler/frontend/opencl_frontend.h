// OpenCL C to LLVM IR, through clang, with the macros and extensions of the user's device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <llvm/IR/Module.h>

#include "manifest/request.h"

namespace twofold::compiler {

struct ParsedProgram {
  /// Null if the source has errors.
  std::unique_ptr<llvm::Module> module;
  std::string diagnostics;
  /// Those of the user's options that still matter once the source is preprocessed.
  std::vector<std::string> buildOptions;
  bool readOtherFiles = false;
};

ParsedProgram parseOpenCl(const ProgramSource& source, const Target& target,
                          llvm::LLVMContext& context);

}  // namespace twofold::compiler
