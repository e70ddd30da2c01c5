#pragma once

#include <vector>

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace twofold::ptx {

/// Whether the next token starts a declaration: a state space, or an alignment before one.
bool atDeclaration(const Lexer& lexer);

/// Reads ".space .type a, b[4] = {...};" and appends the variables.
void parseVariables(Lexer& lexer, Linkage linkage, std::vector<Variable>& variables);

/// Reads "(.param .type a, ...)".
std::vector<Variable> parseParameters(Lexer& lexer);

/// Skips from an opening symbol to the closing one that matches it.
void skipBalanced(Lexer& lexer, std::string_view open, std::string_view close);

}  // namespace twofold::ptx
