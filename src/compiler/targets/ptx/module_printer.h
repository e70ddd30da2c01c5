// Prints transformed kernels as a PTX module.
//
// It does not go through LLVM's own code generator: the kernel already is PTX, which the driver
// optimises, and an instruction that is neither moved nor rewritten keeps its meaning and its
// speed.
#pragma once

#include <map>
#include <set>
#include <string>

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include "manifest/request.h"
#include "ptx/syntax.h"

namespace twofold::compiler {

class PtxPrinter {
 public:
  PtxPrinter(const ptx::Module& source, const CompileRequest& request);

  /// `original` is the kernel that it was lifted from. Leaves the kernel unfit for other passes.
  void add(llvm::Function& kernel, const ptx::Function& original, const Variant& variant);
  std::string text() const;

 private:
  using Names = llvm::DenseMap<const llvm::Value*, std::string>;

  std::string printParameters(const llvm::Function& kernel, const ptx::Function& original,
                              Names& names);
  std::string printVariables(llvm::Function& kernel, Names& names);
  void declare(const ptx::Variable& variable);
  std::string printInitialiser(const ptx::Variable& variable);

  const ptx::Module* source_;
  bool roundTrip_;
  std::string target_;
  uint32_t smVersion_;
  uint32_t version_;
  std::set<std::string> declared_;
  std::string declarations_;
  std::string kernels_;
  std::map<uint32_t, std::string> files_;
};

}  // namespace twofold::compiler
