// Prints the registers and instructions of a kernel whose instructions have been selected.
#pragma once

#include <map>
#include <string>

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// `names` has the PTX name of each parameter and variable. Adds the files that .loc lines name.
std::string printPtxBody(const llvm::Function& kernel,
                         const llvm::DenseMap<const llvm::Value*, std::string>& names,
                         std::map<uint32_t, std::string>& files);

}  // namespace twofold::compiler
