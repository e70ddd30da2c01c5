// What a module's kernels can change besides the memory that they are given. Two replicas of an
// unchanged kernel would share that. It is read from symbol tables and declarations, and comes with
// each kernel's traits. A closed library's modules never come here.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/kernel_traits.h"

namespace twofold::ptx {

class ModuleState {
 public:
  struct Variable {
    std::string name;
    /// Such a variable is of no use unless something writes it.
    bool startsAsZero = false;

    bool operator==(const Variable&) const = default;
  };

  bool callsOut(const std::string& kernel) const {
    return anyKernelMayCallOut || kernelsThatCallOut.contains(kernel);
  }
  /// With those of all functions that it might call.
  KernelTraits traitsOf(const std::string& kernel) const;
  /// Without a name, for a function that is no kernel.
  void addTraits(std::string_view kernel, KernelTraits traits);

  /// Those in global memory, but for some that are known to be constant.
  std::vector<Variable> variables;
  /// Those that print, allocate or launch.
  std::set<std::string> kernelsThatCallOut;
  bool anyKernelMayCallOut = false;

 private:
  std::map<std::string, KernelTraits> traits_;
};

/// Throws a UsageError if its tables are damaged.
ModuleState stateOfCubin(std::string_view cubin);
ModuleState stateOfPtx(std::string_view ptx);

}  // namespace twofold::ptx
