// Cuts PTX into its top-level declarations without parsing them, so that a kernel can be compiled
// from only what it uses. Its cost, and whether Twofold can read it, then do not depend on the rest
// of its module.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/syntax.h"

namespace twofold::ptx {

struct Declaration {
  /// A header is .version, .target or .address_size. A setting is .file or .pragma.
  enum class Kind : uint8_t { Header, Setting, Debug, Alias, Variable, Function };

  Kind kind = Kind::Variable;
  /// Up to the next declaration.
  std::string_view text;
  uint32_t line = 0;
  Linkage linkage = Linkage::Internal;
  std::vector<std::string_view> names;
  bool isDefinition = false;
  /// A function with .global variables of its own, which the assembler names after their lines.
  bool holdsVariables = false;
};

/// They refer to `text`. Throws SyntaxError.
std::vector<Declaration> splitModule(std::string_view text);

class ModuleIndex {
 public:
  explicit ModuleIndex(std::string text);
  ModuleIndex(const ModuleIndex&) = delete;
  ModuleIndex& operator=(const ModuleIndex&) = delete;

  /// A module with the kernel and all that it names. Damaged text stays whole, for the parser to
  /// report.
  std::string extract(std::string_view kernel) const;

 private:
  std::string text_;
  std::vector<Declaration> declarations_;
  /// The declarations that every extract has.
  std::vector<size_t> common_;
  std::unordered_multimap<std::string_view, size_t> byName_;
};

}  // namespace twofold::ptx
