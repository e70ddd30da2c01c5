// What a module's kernels can change besides the memory that they are given. Two replicas of an
// unchanged kernel would share that. It is read from symbol tables and declarations. Of machine
// code only the opcodes of atomics are looked at, and a closed library's modules never come here.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace twofold::ptx {

struct ModuleState {
  struct Variable {
    std::string name;
    /// Such a variable is of no use unless something writes it.
    bool startsAsZero = false;

    bool operator==(const Variable&) const = default;
  };

  bool callsOut(const std::string& kernel) const {
    return anyKernelMayCallOut || kernelsThatCallOut.contains(kernel);
  }

  /// Those in global memory, but for some that are known to be constant.
  std::vector<Variable> variables;
  /// Those that print, allocate or launch.
  std::set<std::string> kernelsThatCallOut;
  bool anyKernelMayCallOut = false;
  /// Those with atomics on floats, or with compare-and-swap, whose order can change their results.
  std::set<std::string> kernelsThatAddInAnyOrder;
};

/// Throws a UsageError if its tables are damaged.
ModuleState stateOfCubin(std::string_view cubin);
ModuleState stateOfPtx(std::string_view ptx);

}  // namespace twofold::ptx
