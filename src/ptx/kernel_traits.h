// What a function's code says of how its threads depend on each other. Only its atomics, fences and
// loads are looked at, and not how it uses them, so a trait says what may be.
#pragma once

#include <cstdint>
#include <string_view>

namespace twofold::ptx {

struct KernelTraits {
  KernelTraits& operator|=(const KernelTraits& other) {
    dependsOnOrder |= other.dependsOnOrder;
    mayWait |= other.mayWait;
    return *this;
  }
  bool operator==(const KernelTraits&) const = default;

  /// It has an atomic on floats, an exchange, or an atomic whose result it uses.
  bool dependsOnOrder = false;
  /// It has a means of seeing what another block writes while both run.
  bool mayWait = false;
};

KernelTraits traitsOfMachineCode(std::string_view code, uint32_t architecture);
KernelTraits traitsOfPtx(std::string_view function);

}  // namespace twofold::ptx
