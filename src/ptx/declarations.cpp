#include "ptx/declarations.h"

#include <algorithm>
#include <bit>
#include <span>

#include "ptx/literals.h"
#include "support/text.h"

namespace twofold::ptx {
namespace {

constexpr uint64_t kMaxRegisters = 1U << 22;
constexpr uint64_t kMaxAlignment = 1U << 24;
constexpr uint64_t kMaxElements = uint64_t{1} << 40;
constexpr uint64_t kMaxInitialBytes = 1U << 28;

/// Everything before the name.
Variable parseQualifiers(Lexer& lexer) {
  Variable variable;
  std::optional<Space> space;
  std::optional<uint32_t> alignment;
  const Position start = lexer.peek().position;
  while (lexer.at(Token::Kind::DotWord)) {
    const Token word = lexer.take();
    if (const auto named = spaceNamed(word.text)) {
      (variable.pointee ? variable.pointee : space) = named;
    } else if (const auto type = typeNamed(word.text)) {
      variable.type = *type;
    } else if (word.text == "align") {
      const auto bytes = static_cast<uint32_t>(parseCount(lexer, kMaxAlignment, "an alignment"));
      if (!std::has_single_bit(bytes)) lexer.fail(word.position, "an alignment is a power of two");
      // After .ptr it describes the memory that is pointed to.
      if (!variable.pointee) alignment = bytes;
    } else if (word.text == "ptr") {
      variable.pointee = Space::Generic;
    } else if (word.text == "v2" || word.text == "v4" || word.text == "v8") {
      variable.lanes = word.text[1] - '0';
    } else if (word.text == "attribute") {
      if (!lexer.at("(")) lexer.failExpecting("'('");
      Lexer ahead = lexer;
      ahead.take();
      variable.managed |= ahead.acceptDotWord("managed");
      skipBalanced(lexer, "(", ")");
    } else {
      lexer.fail(word.position, formatted("'.{}' does not belong in a declaration", word.text));
    }
  }
  if (!space || variable.type.bits == 0) {
    if (lexer.at(Token::Kind::End)) lexer.failExpecting("a declaration");
    lexer.fail(start, "a declaration needs a state space and a type");
  }
  variable.space = *space;
  variable.alignment = alignment.value_or(static_cast<uint32_t>(variable.bytes()));
  return variable;
}

/// Fills in a variable's initial bytes.
class Initialiser {
 public:
  Initialiser(Lexer& lexer, Variable& variable)
      : lexer_(lexer), variable_(variable), width_((variable.type.bits + 7) / 8) {}

  /// Reads the value that starts at scalar `first`. Returns the index after its last scalar.
  uint64_t parse(std::span<const uint64_t> dimensions, uint64_t first) {
    if (dimensions.empty() || !lexer_.accept("{")) {
      parseScalar(first * width_);
      return first + 1;
    }
    uint64_t stride = 1;
    for (const uint64_t dimension : dimensions.subspan(1)) stride *= dimension;
    uint64_t next = first;
    while (!lexer_.accept("}")) {
      if (next != first) lexer_.expect(",");
      // An inner list may be short.
      const uint64_t least = next + (lexer_.at("{") ? std::max<uint64_t>(stride, 1) : 1);
      next = std::max(least, parse(dimensions.subspan(1), next));
    }
    return next;
  }

 private:
  void parseScalar(uint64_t offset) {
    const Position start = lexer_.peek().position;
    const uint64_t limit = variable_.elementCount == 0 ? kMaxInitialBytes : variable_.bytes();
    if (offset + width_ > std::min(limit, kMaxInitialBytes))
      lexer_.fail(start, "this initialiser is too long");
    variable_.initialBytes.resize(offset + width_);
    if (atSymbol()) return parseAddress(offset, width_, 0);
    uint64_t bits = parseConstant(lexer_).bitsAs(variable_.type);
    if (lexer_.accept("(")) {
      // 0xFF00(x) is the second byte of x.
      if (bits == 0) lexer_.fail(start, "this mask selects no byte");
      const uint32_t byte = std::countr_zero(bits) / 8;
      bits = 0;
      if (atSymbol()) {
        parseAddress(offset, 1, byte);
      } else {
        bits = (parseConstant(lexer_).bitsAs(variable_.type) >> (8 * byte)) & 0xFF;
      }
      lexer_.expect(")");
    }
    for (uint32_t i = 0; i < std::min(width_, 8U); ++i)
      variable_.initialBytes[offset + i] = static_cast<uint8_t>(bits >> (8 * i));
  }

  bool atSymbol() const { return lexer_.at(Token::Kind::Name) && lexer_.peek().text != "WARP_SZ"; }

  void parseAddress(uint64_t offset, uint32_t bytes, uint32_t firstByte) {
    Relocation relocation{offset, bytes, firstByte, std::string(lexer_.take().text)};
    if (relocation.symbol == "generic" && lexer_.accept("(")) {
      relocation.generic = true;
      relocation.symbol = lexer_.expect(Token::Kind::Name, "a variable").text;
      lexer_.expect(")");
    }
    if (lexer_.at("+") || lexer_.at("-")) relocation.addend = parseConstant(lexer_).value;
    variable_.relocations.push_back(std::move(relocation));
  }

  Lexer& lexer_;
  Variable& variable_;
  uint32_t width_;
};

/// The name and what follows it.
Variable parseDeclarator(Lexer& lexer, Variable variable) {
  const Token name = lexer.expect(Token::Kind::Name, "a name");
  variable.name = name.text;
  variable.position = name.position;
  if (lexer.accept("<")) {
    variable.rangeCount =
        static_cast<uint32_t>(parseCount(lexer, kMaxRegisters, "a register count"));
    lexer.expect(">");
  }
  std::vector<uint64_t> dimensions;
  uint64_t known = 1;
  while (lexer.accept("[")) {
    const auto dimension = lexer.at("]") ? 0 : static_cast<uint64_t>(parseConstant(lexer).value);
    lexer.expect("]");
    if (dimension > kMaxElements / known || dimensions.size() == kMaxNesting)
      lexer.fail(name.position, "this array is too large");
    known *= std::max<uint64_t>(dimension, 1);
    variable.elementCount *= dimension;
    variable.isArray = true;
    dimensions.push_back(dimension);
  }
  if (!lexer.accept("=")) return variable;
  variable.initialised = true;
  if (variable.type.kind == Type::Kind::Opaque) {
    skipBalanced(lexer, "{", "}");
    return variable;
  }
  if (variable.lanes > 1) dimensions.push_back(variable.lanes);
  const uint64_t scalars = Initialiser(lexer, variable).parse(dimensions, 0);
  if (variable.elementCount == 0)
    variable.elementCount = (scalars + variable.lanes - 1) / variable.lanes;
  return variable;
}

}  // namespace

bool atDeclaration(const Lexer& lexer) {
  return lexer.at(Token::Kind::DotWord) &&
         (spaceNamed(lexer.peek().text) || lexer.peek().text == "align");
}

void parseVariables(Lexer& lexer, Linkage linkage, std::vector<Variable>& variables) {
  Variable common = parseQualifiers(lexer);
  common.linkage = linkage;
  do {
    variables.push_back(parseDeclarator(lexer, common));
  } while (lexer.accept(","));
  lexer.expect(";");
}

std::vector<Variable> parseParameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  lexer.expect("(");
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parseDeclarator(lexer, parseQualifiers(lexer)));
  }
  return parameters;
}

void skipBalanced(Lexer& lexer, std::string_view open, std::string_view close) {
  lexer.expect(open);
  for (size_t depth = 1; depth > 0; lexer.take()) {
    if (lexer.at(Token::Kind::End)) lexer.expect(close);
    if (lexer.at(open)) ++depth;
    if (lexer.at(close)) --depth;
  }
}

}  // namespace twofold::ptx
