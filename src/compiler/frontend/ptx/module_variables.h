// Gives the variables that a lifted kernel names their counterparts in its LLVM module.
//
// A .global or .const variable becomes a declaration. It is constant if the
// transformed module is to hold a copy; any other stands for the original module's variable.
#pragma once

#include <map>

#include <llvm/IR/Module.h>

#include "ptx/syntax.h"

namespace twofold::compiler {

class ModuleVariables {
 public:
  ModuleVariables(llvm::Module& module, bool copiesAll) : module_(&module), copiesAll_(copiesAll) {}

  /// For a .shared, .global or .const variable.
  llvm::GlobalVariable* get(const ptx::Variable& variable);
  /// Keeps dynamic shared memory this well aligned behind the words that passes add in front.
  void alignDynamicMemory(llvm::Align alignment);

 private:
  llvm::GlobalVariable* create(llvm::Type* type, unsigned space, const std::string& name);
  llvm::GlobalVariable* createShared(const ptx::Variable& variable);

  llvm::Module* module_;
  bool copiesAll_;
  std::map<const ptx::Variable*, llvm::GlobalVariable*> known_;
  /// All .extern .shared arrays start at one address.
  llvm::GlobalVariable* dynamic_ = nullptr;
};

/// An array of at least so many bytes, whose element is the widest store that can zero it.
llvm::Type* zeroableType(llvm::LLVMContext& context, uint64_t bytes);

}  // namespace twofold::compiler
