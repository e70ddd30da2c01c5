// Prints a control-flow graph as nested ifs and loops, with a goto only where those do not reach,
// and folds values that are used once into their use.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/targets/opencl/expressions.h"

namespace twofold::compiler {

/// Hands out identifiers that clash neither with each other nor with anything in OpenCL C.
class Names {
 public:
  std::string fresh(llvm::StringRef hint);

 private:
  std::map<std::string, unsigned> uses_;
};

/// Arguments, allocas and global variables must already be bound.
std::vector<std::string> printBody(llvm::Function& kernel, ExpressionPrinter& expressions,
                                   Names& names);

}  // namespace twofold::compiler
