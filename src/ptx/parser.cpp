#include "ptx/parser.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <unordered_map>

#include "ptx/declarations.h"
#include "ptx/lexer.h"
#include "ptx/literals.h"

namespace twofold::ptx {
namespace {

using Kind = Token::Kind;

class Parser {
 public:
  Parser(std::string_view text, std::string_view file) : lexer_(text, file) {}

  Module parseModule() {
    parseVersion();
    parseTarget();
    while (!lexer_.at(Kind::End)) parseTopLevel();
    return std::move(module_);
  }

 private:
  uint32_t parseNumber(std::string_view description) {
    return static_cast<uint32_t>(
        parseCount(lexer_, std::numeric_limits<uint32_t>::max(), description));
  }

  std::string parseName(std::string_view description) {
    return std::string(lexer_.expect(Kind::Name, description).text);
  }

  void parseVersion() {
    if (!lexer_.acceptDotWord("version")) lexer_.failExpecting("'.version'");
    const Token token = lexer_.expect(Kind::Number, "a version");
    const std::vector<std::string> parts = split(token.text, ".");
    const auto major = parts.size() == 2 ? parseUnsigned(parts[0]) : std::nullopt;
    const auto minor = parts.size() == 2 ? parseUnsigned(parts[1]) : std::nullopt;
    if (!major || !minor || *major > 99) lexer_.fail(token.position, "this is not a PTX version");
    module_.version = static_cast<uint32_t>(*major * 10 + std::min<uint64_t>(*minor, 9));
  }

  void parseTarget() {
    if (!lexer_.acceptDotWord("target")) lexer_.failExpecting("'.target'");
    const Position start = lexer_.peek().position;
    do {
      const std::string word = parseName("a target");
      if (!word.starts_with("sm_") && !word.starts_with("compute_")) continue;
      module_.target = "sm" + word.substr(word.find('_'));
      const std::string& target = module_.target;
      std::from_chars(target.data() + 3, target.data() + target.size(), module_.smVersion);
    } while (lexer_.accept(","));
    if (module_.smVersion == 0) lexer_.fail(start, "expected a target such as sm_80");
  }

  Linkage parseLinkage() {
    if (lexer_.acceptDotWord("visible")) return Linkage::Visible;
    if (lexer_.acceptDotWord("extern")) return Linkage::Extern;
    if (lexer_.acceptDotWord("weak")) return Linkage::Weak;
    return lexer_.acceptDotWord("common") ? Linkage::Common : Linkage::Internal;
  }

  void parseTopLevel() {
    if (lexer_.acceptDotWord("address_size")) {
      module_.addressBits = parseNumber("an address size");
    } else if (lexer_.acceptDotWord("file")) {
      parseFile();
    } else if (lexer_.acceptDotWord("section")) {
      lexer_.expect(Kind::DotWord, "a section name");
      skipBalanced(lexer_, "{", "}");
    } else if (lexer_.acceptDotWord("pragma")) {
      parsePragma();
    } else if (lexer_.acceptDotWord("alias")) {
      const std::string alias = parseName("a function");
      lexer_.expect(",");
      module_.aliases[alias] = parseName("a function");
      lexer_.expect(";");
    } else if (!lexer_.accept(";")) {
      const Linkage linkage = parseLinkage();
      if (atDeclaration(lexer_)) return parseVariables(lexer_, linkage, module_.variables);
      const bool isKernel = lexer_.acceptDotWord("entry");
      if (!isKernel && !lexer_.acceptDotWord("func"))
        lexer_.failExpecting("a kernel, a function or a variable");
      addFunction(parseFunction(linkage, isKernel));
    }
  }

  void parseFile() {
    std::string& path = module_.files[parseNumber("a file number")];
    path = lexer_.expect(Kind::String, "a file name").text;
    // LLVM may give the directory apart.
    if (lexer_.at(Kind::String)) path.append("/").append(lexer_.take().text);
    while (lexer_.accept(",")) lexer_.expect(Kind::Number, "a time or a size");
  }

  std::vector<std::string> parsePragma() {
    std::vector<std::string> texts;
    do {
      texts.emplace_back(lexer_.expect(Kind::String, "a string").text);
    } while (lexer_.accept(","));
    lexer_.expect(";");
    return texts;
  }

  void addFunction(Function function) {
    const auto [entry, isNew] = functionIndex_.try_emplace(function.name, module_.functions.size());
    if (isNew) return module_.functions.push_back(std::move(function));
    if (!function.defined) return;
    Function& earlier = module_.functions[entry->second];
    if (earlier.defined)
      lexer_.fail(function.position, formatted("'{}' is defined twice", function.name));
    earlier = std::move(function);
  }

  Function parseFunction(Linkage linkage, bool isKernel) {
    Function function{.isKernel = isKernel, .linkage = linkage};
    if (lexer_.acceptDotWord("attribute")) skipBalanced(lexer_, "(", ")");
    if (!isKernel && lexer_.at("(")) function.results = parseParameters(lexer_);
    function.position = lexer_.peek().position;
    function.name = parseName("a function name");
    if (lexer_.at("(")) function.parameters = parseParameters(lexer_);
    while (lexer_.at(Kind::DotWord)) parseFunctionDirective(function);
    if (lexer_.accept(";")) return function;
    lexer_.expect("{");
    function.defined = true;
    function.scopes.emplace_back();
    source_ = {};
    outermostCall_.clear();
    parseScope(function, 0, 0);
    return function;
  }

  void parseFunctionDirective(Function& function) {
    if (lexer_.acceptDotWord("pragma")) {
      for (std::string& text : parsePragma()) function.pragmas.push_back({std::move(text), 0});
      return;
    }
    std::vector<uint32_t>& values = function.directives[std::string(lexer_.take().text)];
    if (!lexer_.at(Kind::Number)) return;
    do {
      values.push_back(parseNumber("a count"));
    } while (lexer_.accept(","));
  }

  /// Up to and including the closing brace.
  void parseScope(Function& function, uint32_t scope, uint32_t depth) {
    if (depth > kMaxNesting) lexer_.fail(lexer_.peek().position, "scopes nest too deeply");
    while (!lexer_.accept("}")) {
      if (lexer_.accept("{")) {
        function.scopes.push_back({.parent = scope});
        parseScope(function, static_cast<uint32_t>(function.scopes.size() - 1), depth + 1);
      } else if (lexer_.at(Kind::DotWord)) {
        parseBodyDirective(function, scope);
      } else if (!lexer_.accept(";")) {
        parseStatement(function, scope);
      }
    }
  }

  void parseBodyDirective(Function& function, uint32_t scope) {
    if (lexer_.acceptDotWord("loc")) return parseLoc();
    if (lexer_.acceptDotWord("file")) return parseFile();
    if (lexer_.acceptDotWord("pragma")) {
      const auto next = static_cast<uint32_t>(function.instructions.size());
      for (std::string& text : parsePragma()) function.pragmas.push_back({std::move(text), next});
      return;
    }
    const Linkage linkage = parseLinkage();
    if (!atDeclaration(lexer_)) lexer_.failExpecting("an instruction or a declaration");
    parseVariables(lexer_, linkage, function.scopes[scope].variables);
  }

  SourceLine parseSourceLine() {
    return {parseNumber("a file number"), parseNumber("a line"), parseNumber("a column")};
  }

  void parseLoc() {
    const SourceLine own = parseSourceLine();
    source_ = own;
    while (lexer_.accept(",")) {
      if (parseName("function_name or inlined_at") == "inlined_at") {
        source_ = parseSourceLine();
        const auto outer = outermostCall_.find(source_);
        if (outer != outermostCall_.end()) source_ = outer->second;
      } else {
        if (!lexer_.acceptDotWord("debug_str")) parseName("a label");
        if (lexer_.accept("+")) parseNumber("an offset");
      }
    }
    outermostCall_[own] = source_;
  }

  void parseStatement(Function& function, uint32_t scope) {
    Instruction instruction{.scope = scope, .position = lexer_.peek().position, .source = source_};
    if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      instruction.guard = {
          .kind = Operand::Kind::Name, .negated = negated, .name = parseName("a predicate")};
    }
    const Token word = lexer_.expect(Kind::Name, "an instruction");
    if (!instruction.guard && lexer_.accept(":")) return parseLabelled(function, scope, word);
    instruction.opcode = word.text;
    while (lexer_.at(Kind::DotWord)) instruction.modifiers.emplace_back(lexer_.take().text);
    inCall_ = instruction.opcode == "call";
    instruction.operands = parseOperands(";", 0);
    function.instructions.push_back(std::move(instruction));
  }

  void parseLabelled(Function& function, uint32_t scope, const Token& label) {
    if (lexer_.acceptDotWord("branchtargets")) {
      auto& targets = function.scopes[scope].branchTargets[std::string(label.text)];
      do {
        targets.push_back(parseName("a label"));
      } while (lexer_.accept(","));
      lexer_.expect(";");
    } else if (lexer_.acceptDotWord("callprototype") || lexer_.acceptDotWord("calltargets")) {
      // These only describe an indirect call, which names them as its last operand.
      while (!lexer_.at(";") && !lexer_.at(Kind::End)) lexer_.take();
      lexer_.expect(";");
    } else if (!function.scopes[scope]
                    .labels.emplace(label.text, function.instructions.size())
                    .second) {
      lexer_.fail(label.position, formatted("the label '{}' is defined twice", label.text));
    }
  }

  /// Up to and including `close`.
  std::vector<Operand> parseOperands(std::string_view close, uint32_t depth) {
    if (depth > kMaxNesting) lexer_.fail(lexer_.peek().position, "operands nest too deeply");
    std::vector<Operand> operands;
    if (lexer_.accept(close)) return operands;
    operands.reserve(depth == 0 ? 3 : 1);
    do {
      Operand operand = parseOperand(depth);
      if (lexer_.accept("|"))
        operand = {.kind = Operand::Kind::Pair, .elements = {operand, parseOperand(depth)}};
      operands.push_back(std::move(operand));
    } while (lexer_.accept(","));
    if (!lexer_.accept(close)) lexer_.failExpecting(formatted("',' or '{}'", close));
    return operands;
  }

  Operand parseGroup(Operand::Kind kind, std::string_view close, uint32_t depth) {
    if (kind != Operand::Kind::List && lexer_.at(close)) lexer_.failExpecting("an operand");
    return {.kind = kind, .elements = parseOperands(close, depth + 1)};
  }

  bool atName() const { return lexer_.at(Kind::Name) && lexer_.peek().text != "WARP_SZ"; }

  Operand parseOperand(uint32_t depth) {
    if (atName()) return parseNamed(depth);
    if (lexer_.accept("{")) return parseGroup(Operand::Kind::Vector, "}", depth);
    if (inCall_ && lexer_.accept("(")) return parseGroup(Operand::Kind::List, ")", depth);
    if (lexer_.accept("[")) {
      Operand address = parseGroup(Operand::Kind::Address, "]", depth);
      if (lexer_.acceptDotWord("unified")) address.component = "unified";
      return address;
    }
    if (!lexer_.at("!") && !lexer_.at("-")) return parseConstant(lexer_);
    const Token prefix = lexer_.take();
    if (!atName()) return parseConstantAfter(lexer_, prefix);
    Operand operand = parseNamed(depth);
    (prefix.text == "!" ? operand.negated : operand.minus) = true;
    return operand;
  }

  Operand parseNamed(uint32_t depth) {
    Operand operand{.kind = Operand::Kind::Name, .name = std::string(lexer_.take().text)};
    if (operand.name == "_") return {.kind = Operand::Kind::Sink};
    if (lexer_.at(Kind::DotWord)) operand.component = lexer_.take().text;
    if (lexer_.accept("[")) {
      operand.kind = Operand::Kind::Element;
      operand.elements = parseGroup(Operand::Kind::Element, "]", depth).elements;
    } else if (lexer_.at("+") || lexer_.at("-")) {
      const Position start = lexer_.peek().position;
      const Operand offset = parseConstant(lexer_);
      if (offset.kind != Operand::Kind::Integer) lexer_.fail(start, "an offset is an integer");
      operand.value = offset.value;
    }
    return operand;
  }

  Lexer lexer_;
  Module module_;
  std::unordered_map<std::string, size_t> functionIndex_;
  SourceLine source_;
  /// A .loc names only its direct caller, whose own .loc came earlier.
  std::map<SourceLine, SourceLine> outermostCall_;
  bool inCall_ = false;
};

}  // namespace

Module parse(std::string_view text, std::string_view file) {
  return Parser(text, file).parseModule();
}

bool looksLikePtx(std::string_view text) {
  try {
    const Token first = Lexer(text, {}).peek();
    return first.kind == Kind::DotWord && first.text == "version";
  } catch (const SyntaxError&) {
    return false;
  }
}

}  // namespace twofold::ptx
