// OpenCL C types and the conversions between them. LLVM's integers have no sign and its pointers no
// pointee, so each printed value carries the C type that it happens to have, and is cast only where
// a use needs another.
#pragma once

#include <string>

#include <llvm/IR/Type.h>

namespace twofold::compiler {

enum class Sign : uint8_t { Signed, Unsigned };

struct Expression {
  std::string text;
  std::string type;
  /// Has a binary or conditional operator at its top.
  bool compound = false;
  /// Better ways to write `!text` and `*text`, where there are any.
  std::string opposite;
  std::string element;

  std::string negated() const { return opposite.empty() ? "!" + operand() : opposite; }
  std::string dereferenced() const { return element.empty() ? "*" + operand() : element; }
  /// In a form that `[i]` or `.s0` can follow.
  std::string primary() const {
    return compound || text.find_first_of("(*-!") == 0 ? "(" + text + ")" : text;
  }
  std::string operand() const { return compound ? "(" + text + ")" : text; }
  bool isSigned() const { return !type.starts_with('u'); }
};

/// A scalar i1 is a bool, a vector of them is chars that are 0 or -1, and other odd widths are the
/// next wider integer. Refuses a type that OpenCL C lacks.
std::string cType(llvm::Type* type, Sign sign = Sign::Signed);
std::string pointerType(unsigned addressSpace, const std::string& pointee);

/// The same bits as another type.
Expression reinterpret(const Expression& value, const std::string& type);
/// The same number as another type.
Expression convert(const Expression& value, const std::string& type);

bool hasVectorOf(unsigned lanes);
bool hasOddWidth(llvm::Type* type);

[[noreturn]] void refuseToPrint(const std::string& what);

}  // namespace twofold::compiler
