#include "support/symbols.h"

#include <cstdlib>
#include <memory>

#include <cxxabi.h>

namespace twofold {

std::string readableName(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return symbol;
  std::string_view name = demangled.get();
  if (name.starts_with("void ")) name.remove_prefix(name.find(' ') + 1);
  // Parameters can hold parentheses of their own.
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')');) {
    depth += (name.back() == ')' ? 1 : 0) - (name.back() == '(' ? 1 : 0);
    name.remove_suffix(1);
    if (depth == 0) break;
  }
  return std::string(name);
}

}  // namespace twofold
