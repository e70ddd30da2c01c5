#include "ptx/literals.h"

#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "support/text.h"

namespace twofold::ptx {
namespace {

using Kind = Operand::Kind;

struct Constant {
  Kind kind = Kind::Integer;
  uint64_t bits = 0;
  bool isUnsigned = false;
};

template <class Number, class... Base>
bool readWhole(std::string_view text, Number& number, Base... base) {
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, number, base...);
  return result.ec == std::errc{} && result.ptr == end;
}

std::optional<Constant> readLiteral(std::string_view text) {
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  Constant constant;
  if (prefix == 'f' || prefix == 'd') {
    constant.kind = prefix == 'f' ? Kind::Float32 : Kind::Float64;
    if (text.size() != (prefix == 'f' ? 10 : 18) || !readWhole(text.substr(2), constant.bits, 16))
      return std::nullopt;
    return constant;
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double number = 0;
    if (!readWhole(text, number)) return std::nullopt;
    return Constant{Kind::Float64, std::bit_cast<uint64_t>(number)};
  }
  constant.isUnsigned = text.ends_with('U');
  if (constant.isUnsigned) text.remove_suffix(1);
  int base = text.starts_with('0') ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  if (!readWhole(text, constant.bits, base)) return std::nullopt;
  constant.isUnsigned |= static_cast<int64_t>(constant.bits) < 0;
  return constant;
}

/// As in C. 0 for a token that is no binary operator.
int precedence(const Token& token) {
  static constexpr auto kLevels = std::to_array<std::pair<std::string_view, int>>({{"||", 1},
                                                                                   {"&&", 2},
                                                                                   {"|", 3},
                                                                                   {"^", 4},
                                                                                   {"&", 5},
                                                                                   {"==", 6},
                                                                                   {"!=", 6},
                                                                                   {"<", 7},
                                                                                   {">", 7},
                                                                                   {"<=", 7},
                                                                                   {">=", 7},
                                                                                   {"<<", 8},
                                                                                   {">>", 8},
                                                                                   {"+", 9},
                                                                                   {"-", 9},
                                                                                   {"*", 10},
                                                                                   {"/", 10},
                                                                                   {"%", 10}});
  if (token.kind != Token::Kind::Symbol) return 0;
  for (const auto& [symbol, level] : kLevels)
    if (symbol == token.text) return level;
  return 0;
}

class Folder {
 public:
  explicit Folder(Lexer& lexer) : lexer_(lexer) {}

  Constant expression(uint32_t depth) { return continued(unary(depth), depth); }

  Constant continued(Constant first, uint32_t depth) {
    const Constant condition = binary(first, 1, depth);
    if (!lexer_.accept("?")) return condition;
    const Constant chosen = expression(depth + 1);
    lexer_.expect(":");
    const Constant other = expression(depth + 1);
    return condition.bits != 0 ? chosen : other;
  }

  Constant prefixed(const Token& prefix, uint32_t depth) {
    Constant operand = unary(depth + 1);
    if (prefix.text == "+") return operand;
    if (prefix.text == "-" && operand.kind != Kind::Integer) {
      operand.bits ^= uint64_t{1} << (operand.kind == Kind::Float32 ? 31 : 63);
      return operand;
    }
    if (operand.kind != Kind::Integer) lexer_.fail(prefix.position, "this needs an integer");
    if (prefix.text == "!") return truth(operand.bits == 0);
    if (prefix.text == "~") return {Kind::Integer, ~operand.bits, true};
    return {Kind::Integer, 0 - operand.bits, operand.isUnsigned};
  }

 private:
  static Constant truth(bool holds) { return {Kind::Integer, holds ? 1U : 0U}; }

  Constant unary(uint32_t depth) {
    if (depth > kMaxNesting)
      lexer_.fail(lexer_.peek().position, "this expression nests too deeply");
    if (lexer_.at("-") || lexer_.at("+") || lexer_.at("!") || lexer_.at("~"))
      return prefixed(lexer_.take(), depth);
    if (lexer_.accept("(")) return parenthesised(depth + 1);
    if (lexer_.at(Token::Kind::Name) && lexer_.peek().text == "WARP_SZ") {
      lexer_.take();
      return {Kind::Integer, 32};
    }
    const Token token = lexer_.expect(Token::Kind::Number, "an operand");
    const auto constant = readLiteral(token.text);
    if (!constant) lexer_.fail(token.position, "this is not a valid number");
    return *constant;
  }

  Constant parenthesised(uint32_t depth) {
    const bool toUnsigned = lexer_.acceptDotWord("u64");
    const bool isCast = toUnsigned || lexer_.acceptDotWord("s64");
    if (isCast) lexer_.expect(")");
    Constant inner = isCast ? unary(depth) : expression(depth);
    if (isCast) {
      inner.isUnsigned = toUnsigned;
    } else {
      lexer_.expect(")");
    }
    return inner;
  }

  Constant binary(Constant left, int lowest, uint32_t depth) {
    for (int level = precedence(lexer_.peek()); level >= lowest;
         level = precedence(lexer_.peek())) {
      const Token operation = lexer_.take();
      const Constant right = binary(unary(depth + 1), level + 1, depth + 1);
      if (left.kind == Kind::Float64 && right.kind == Kind::Float64) {
        left = foldFloats(operation, std::bit_cast<double>(left.bits),
                          std::bit_cast<double>(right.bits));
      } else if (left.kind == Kind::Integer && right.kind == Kind::Integer) {
        left = foldIntegers(operation, left, right);
      } else {
        lexer_.fail(operation.position, "these operands cannot be combined");
      }
    }
    return left;
  }

  Constant foldFloats(const Token& operation, double a, double b) const {
    const auto number = [](double value) {
      return Constant{Kind::Float64, std::bit_cast<uint64_t>(value)};
    };
    if (operation.text == "+") return number(a + b);
    if (operation.text == "-") return number(a - b);
    if (operation.text == "*") return number(a * b);
    if (operation.text == "/") return number(a / b);
    lexer_.fail(operation.position, "this needs integers");
  }

  Constant foldIntegers(const Token& operation, const Constant& left, const Constant& right) const {
    const std::string_view symbol = operation.text;
    const bool isUnsigned = left.isUnsigned || right.isUnsigned;
    const uint64_t a = left.bits;
    const uint64_t b = right.bits;
    const auto signedA = static_cast<int64_t>(a);
    const auto signedB = static_cast<int64_t>(b);
    const auto number = [&](uint64_t bits) { return Constant{Kind::Integer, bits, isUnsigned}; };
    if (symbol == "+") return number(a + b);
    if (symbol == "-") return number(a - b);
    if (symbol == "*") return number(a * b);
    if (symbol == "&") return number(a & b);
    if (symbol == "|") return number(a | b);
    if (symbol == "^") return number(a ^ b);
    if (symbol == "<<") return {Kind::Integer, a << (b & 63), left.isUnsigned};
    if (symbol == ">>")
      return {Kind::Integer, left.isUnsigned ? a >> (b & 63) : uint64_t(signedA >> (b & 63)),
              left.isUnsigned};
    if (symbol == "/" || symbol == "%") {
      if (b == 0) lexer_.fail(operation.position, "division by zero");
      if (symbol == "%") return number(a % b);
      if (isUnsigned) return number(a / b);
      return number(signedB == -1 ? 0 - a : uint64_t(signedA / signedB));
    }
    if (symbol == "&&") return truth(a != 0 && b != 0);
    if (symbol == "||") return truth(a != 0 || b != 0);
    if (symbol == "!=") return truth(a != b);
    if (a == b) return truth(symbol.ends_with('='));
    const bool less = isUnsigned ? a < b : signedA < signedB;
    return truth(symbol.starts_with(less ? '<' : '>'));
  }

  Lexer& lexer_;
};

Operand asOperand(const Constant& constant) {
  return {.kind = constant.kind, .value = static_cast<int64_t>(constant.bits)};
}

}  // namespace

Operand parseConstant(Lexer& lexer) { return asOperand(Folder(lexer).expression(0)); }

Operand parseConstantAfter(Lexer& lexer, const Token& prefix) {
  Folder folder(lexer);
  return asOperand(folder.continued(folder.prefixed(prefix, 0), 0));
}

uint64_t parseCount(Lexer& lexer, uint64_t limit, std::string_view description) {
  const Token token = lexer.expect(Token::Kind::Number, description);
  const auto constant = readLiteral(token.text);
  if (!constant || constant->kind != Kind::Integer || constant->bits > limit)
    lexer.fail(token.position, formatted("{} must be an integer up to {}", description, limit));
  return constant->bits;
}

}  // namespace twofold::ptx
