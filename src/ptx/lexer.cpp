#include "ptx/lexer.h"

#include <algorithm>
#include <array>

#include "ptx/syntax_error.h"

namespace twofold::ptx {
namespace {

constexpr size_t kLongestQuotation = 40;

// Not <cctype>: the user's process may have set any locale.
bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool isWordPart(char c) { return isLetter(c) || isDigit(c) || c == '_' || c == '$'; }

}  // namespace

Lexer::Lexer(std::string_view text, std::string_view file) : text_(text), file_(file) {
  // PTX from a fatbin or from NVRTC ends in zero bytes.
  while (text_.ends_with('\0')) text_.remove_suffix(1);
  next_ = scan();
}

Token Lexer::take() {
  const Token taken = next_;
  next_ = scan();
  return taken;
}

bool Lexer::accept(std::string_view symbol) {
  if (!at(symbol)) return false;
  take();
  return true;
}

bool Lexer::acceptDotWord(std::string_view word) {
  if (!at(Token::Kind::DotWord) || next_.text != word) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view symbol) {
  if (!accept(symbol)) failExpecting(formatted("'{}'", symbol));
}

Token Lexer::expect(Token::Kind kind, std::string_view description) {
  if (!at(kind)) failExpecting(description);
  return take();
}

void Lexer::fail(Position where, std::string_view message) const {
  throw SyntaxError(file_, where, message);
}

void Lexer::failExpecting(std::string_view description) const {
  if (at(Token::Kind::End))
    fail(next_.position, formatted("expected {}, but the text ends here", description));
  fail(next_.position,
       formatted("expected {}, found '{}{}'", description, at(Token::Kind::DotWord) ? "." : "",
                 printable(next_.text.substr(0, kLongestQuotation))));
}

Position Lexer::here() const { return {line_, static_cast<uint32_t>(offset_ - lineStart_ + 1)}; }

void Lexer::skipTo(size_t end) {
  for (; offset_ < end; ++offset_) {
    const bool loneReturn = text_[offset_] == '\r' && charAt(offset_ + 1) != '\n';
    if (text_[offset_] != '\n' && !loneReturn) continue;
    ++line_;
    lineStart_ = offset_ + 1;
  }
}

void Lexer::skipBlanks() {
  for (;;) {
    const char c = charAt(offset_);
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      skipTo(offset_ + 1);
    } else if (c == '/' && charAt(offset_ + 1) == '/') {
      while (offset_ < text_.size() && text_[offset_] != '\n' && text_[offset_] != '\r') ++offset_;
    } else if (c == '/' && charAt(offset_ + 1) == '*') {
      const size_t end = text_.find("*/", offset_ + 2);
      if (end == std::string_view::npos) fail(here(), "this comment does not end");
      skipTo(end + 2);
    } else {
      return;
    }
  }
}

size_t Lexer::endOfWord(size_t from) const {
  while (isWordPart(charAt(from))) ++from;
  return from;
}

size_t Lexer::endOfNumber() const {
  size_t end = endOfWord(offset_);
  const char base = charAt(offset_ + 1);
  if (isLetter(base) && base != 'e' && base != 'E') return end;
  if (charAt(end) == '.') end = endOfWord(end + 1);
  const bool inExponent = text_[end - 1] == 'e' || text_[end - 1] == 'E';
  return inExponent && (charAt(end) == '+' || charAt(end) == '-') ? endOfWord(end + 1) : end;
}

size_t Lexer::endOfString() const {
  for (size_t end = offset_ + 1; end < text_.size() && text_[end] != '\n'; ++end) {
    if (text_[end] == '"') return end + 1;
    if (text_[end] == '\\' && charAt(end + 1) != '\n') ++end;
  }
  fail(here(), "this string does not end");
}

size_t Lexer::endOfSymbol() const {
  static constexpr std::array<std::string_view, 8> kPairs{
      "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
  static constexpr std::string_view kSingles = ",;[]{}()+-@!|:<>=*/%&^~?";
  if (std::ranges::find(kPairs, text_.substr(offset_, 2)) != kPairs.end()) return offset_ + 2;
  const auto byte = static_cast<unsigned char>(text_[offset_]);
  if (kSingles.find(text_[offset_]) == std::string_view::npos)
    fail(here(), formatted("unexpected byte {:#04x}", byte));
  return offset_ + 1;
}

Token Lexer::scan() {
  skipBlanks();
  Token token{Token::Kind::End, {}, here()};
  if (offset_ >= text_.size()) return token;
  const char first = text_[offset_];
  size_t end = 0;
  if (isDigit(first)) {
    token.kind = Token::Kind::Number;
    end = endOfNumber();
  } else if (isWordPart(first) || (first == '%' && isWordPart(charAt(offset_ + 1)))) {
    token.kind = Token::Kind::Name;
    end = endOfWord(offset_ + 1);
  } else if (first == '.' && isWordPart(charAt(offset_ + 1))) {
    token.kind = Token::Kind::DotWord;
    end = endOfWord(++offset_);
    while (charAt(end) == ':' && charAt(end + 1) == ':') end = endOfWord(end + 2);
  } else if (first == '"') {
    token.kind = Token::Kind::String;
    end = endOfString();
  } else {
    token.kind = Token::Kind::Symbol;
    end = endOfSymbol();
  }
  token.text = text_.substr(offset_, end - offset_);
  if (token.kind == Token::Kind::String) token.text = token.text.substr(1, token.text.size() - 2);
  offset_ = end;
  return token;
}

}  // namespace twofold::ptx
