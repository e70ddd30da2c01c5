// Reads the Itanium-mangled names of OpenCL's built-in functions. LLVM's integers have no sign, so
// only the name says which overload a call means.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

struct BuiltinParameter {
  /// As OpenCL C spells it; for a pointer, the pointee without its address space.
  std::string type;
  bool pointer = false;
};

struct OpenClBuiltin {
  std::string name;
  std::vector<BuiltinParameter> parameters;
};

/// Nothing, if the callee's name is not mangled like a built-in's.
std::optional<OpenClBuiltin> builtinOf(const llvm::CallInst& call);

/// The LLVM type for a scalar or vector type of OpenCL C, or null.
llvm::Type* typeNamed(llvm::StringRef name, llvm::LLVMContext& context);

}  // namespace twofold::compiler
