#pragma once

#include <cstddef>
#include <string_view>

#include "ptx/syntax.h"

namespace twofold::ptx {

struct Token {
  enum class Kind : uint8_t {
    End,
    Name,
    DotWord,  ///< A directive or modifier. `text` is without the dot.
    Number,
    String,  ///< `text` is without the quotes, and keeps its escapes.
    Symbol,
  };

  Kind kind = Kind::End;
  std::string_view text;
  Position position;
};

/// Reads tokens on demand, one ahead. The text must outlive the lexer and its tokens. Every
/// failure is a SyntaxError.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view file);

  const Token& peek() const { return next_; }
  Token take();

  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view symbol) const { return at(Token::Kind::Symbol) && next_.text == symbol; }
  /// Takes the next token if it is that symbol, or that directive.
  bool accept(std::string_view symbol);
  bool acceptDotWord(std::string_view word);
  void expect(std::string_view symbol);
  Token expect(Token::Kind kind, std::string_view description);

  [[noreturn]] void fail(Position where, std::string_view message) const;
  /// Fails at the next token, which is not `description`.
  [[noreturn]] void failExpecting(std::string_view description) const;

 private:
  char charAt(size_t offset) const { return offset < text_.size() ? text_[offset] : '\0'; }
  Position here() const;
  void skipTo(size_t end);
  void skipBlanks();
  size_t endOfWord(size_t from) const;
  size_t endOfNumber() const;
  size_t endOfString() const;
  size_t endOfSymbol() const;
  Token scan();

  std::string_view text_;
  std::string_view file_;
  size_t offset_ = 0;
  size_t lineStart_ = 0;
  uint32_t line_ = 1;
  Token next_;
};

}  // namespace twofold::ptx
