#pragma once

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace twofold::ptx {

/// How deep scopes, operands, initialisers and expressions may nest.
inline constexpr uint32_t kMaxNesting = 64;

/// Reads a literal or a constant expression, and folds it to a literal operand.
Operand parseConstant(Lexer& lexer);

/// As parseConstant, where the caller has already taken a "-" or a "!".
Operand parseConstantAfter(Lexer& lexer, const Token& prefix);

/// Reads one integer literal, no greater than `limit`.
uint64_t parseCount(Lexer& lexer, uint64_t limit, std::string_view description);

}  // namespace twofold::ptx
