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
  /// What it read from the disk, because the request does not hold it.
  std::vector<std::string> otherFiles;
  /// Why none of its kernels may be rewritten, if that is so.
  std::string refusal;
  /// As CompileResult::questions. While there are any, the other fields mean nothing.
  std::vector<std::string> questions;
  uint32_t askingSource = 0;
};

ParsedProgram parseOpenCl(const CompileRequest& request, llvm::LLVMContext& context);

}  // namespace twofold::compiler
