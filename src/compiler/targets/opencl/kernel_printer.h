// Prints transformed kernels as one OpenCL C file. Drivers take no other input in common, and a
// safety team can read it and give it to the compiler that it has qualified.
#pragma once

#include <set>
#include <string>

#include <llvm/IR/Function.h>

#include "manifest/request.h"

namespace twofold::compiler {

class OpenClPrinter {
 public:
  explicit OpenClPrinter(Target target) : target_(std::move(target)) {}

  /// Refuses a kernel that uses what OpenCL C cannot express.
  void add(llvm::Function& kernel);
  std::string text() const;

 private:
  Target target_;
  std::set<std::string> declarations_;
  std::string kernels_;
};

}  // namespace twofold::compiler
