#include "ptx/module_index.h"

#include <algorithm>
#include <set>

#include "ptx/declarations.h"
#include "ptx/lexer.h"
#include "ptx/syntax_error.h"

namespace twofold::ptx {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kFile = "module.ptx";

// These have no semicolon. They end where the next directive begins.
void skipOpenDirective(Lexer& lexer) {
  while (!lexer.at(Kind::DotWord) && !lexer.at(Kind::End)) lexer.take();
}

void noteDirective(std::string_view word, Declaration& declaration) {
  if (word == "visible") declaration.linkage = Linkage::Visible;
  if (word == "extern") declaration.linkage = Linkage::Extern;
  if (word == "weak") declaration.linkage = Linkage::Weak;
  if (word == "common") declaration.linkage = Linkage::Common;
  if (word == "entry" || word == "func") declaration.kind = Declaration::Kind::Function;
  if (word == "alias") declaration.kind = Declaration::Kind::Alias;
}

void skipBody(Lexer& lexer, Declaration& function) {
  function.isDefinition = true;
  size_t depth = 0;
  Token previous;
  do {
    if (lexer.at(Kind::End)) lexer.expect("}");
    if (lexer.at("{")) ++depth;
    if (lexer.at("}")) --depth;
    const Token token = lexer.take();
    // As a modifier it follows an opcode, or another modifier.
    function.holdsVariables |= token.kind == Kind::DotWord && token.text == "global" &&
                               previous.kind != Kind::Name && previous.kind != Kind::DotWord;
    previous = token;
  } while (depth > 0);
}

void readSymbols(Lexer& lexer, Declaration& declaration) {
  bool inInitialiser = false;
  while (!lexer.accept(";")) {
    if (lexer.at(Kind::End)) lexer.expect(";");
    if (lexer.at("{") && declaration.kind == Declaration::Kind::Function)
      return skipBody(lexer, declaration);
    if (lexer.at("{")) {
      skipBalanced(lexer, "{", "}");
    } else if (lexer.at("(")) {
      skipBalanced(lexer, "(", ")");
    } else if (lexer.at("=") || lexer.at(",")) {
      inInitialiser = lexer.take().text == "=" || declaration.kind == Declaration::Kind::Alias;
    } else if (lexer.acceptDotWord("pragma")) {
      while (!lexer.at(Kind::End) && !lexer.accept(";")) lexer.take();
    } else if (const Token token = lexer.take(); token.kind == Kind::DotWord) {
      noteDirective(token.text, declaration);
    } else if (token.kind == Kind::Name && !inInitialiser) {
      declaration.names.push_back(token.text);
    }
  }
  declaration.isDefinition =
      declaration.kind != Declaration::Kind::Function && declaration.linkage != Linkage::Extern;
}

Declaration readDeclaration(Lexer& lexer) {
  Declaration declaration{.line = lexer.peek().position.line};
  if (lexer.acceptDotWord("version") || lexer.acceptDotWord("target") ||
      lexer.acceptDotWord("address_size")) {
    declaration.kind = Declaration::Kind::Header;
    skipOpenDirective(lexer);
  } else if (lexer.acceptDotWord("file") || lexer.acceptDotWord("pragma")) {
    declaration.kind = Declaration::Kind::Setting;
    skipOpenDirective(lexer);
  } else if (lexer.acceptDotWord("section")) {
    declaration.kind = Declaration::Kind::Debug;
    lexer.take();
    skipBalanced(lexer, "{", "}");
  } else {
    readSymbols(lexer, declaration);
  }
  while (lexer.at(";")) lexer.take();
  return declaration;
}

}  // namespace

std::vector<Declaration> splitModule(std::string_view text) {
  while (text.ends_with('\0')) text.remove_suffix(1);
  Lexer lexer(text, kFile);
  const auto nextStart = [&] {
    if (lexer.at(Kind::End)) return text.size();
    if (!lexer.at(Kind::DotWord)) lexer.failExpecting("a kernel, a function or a variable");
    return static_cast<size_t>(lexer.peek().text.data() - text.data()) - 1;
  };
  std::vector<Declaration> declarations;
  while (!lexer.at(Kind::End)) {
    const size_t start = nextStart();
    Declaration& declaration = declarations.emplace_back(readDeclaration(lexer));
    declaration.text = text.substr(start, nextStart() - start);
  }
  return declarations;
}

ModuleIndex::ModuleIndex(std::string text) : text_(std::move(text)) {
  try {
    declarations_ = splitModule(text_);
  } catch (const SyntaxError&) {
    return;
  }
  for (size_t index = 0; index < declarations_.size(); ++index) {
    if (declarations_[index].kind <= Declaration::Kind::Setting) common_.push_back(index);
    for (const std::string_view name : declarations_[index].names) byName_.emplace(name, index);
  }
}

std::string ModuleIndex::extract(std::string_view kernel) const {
  if (declarations_.empty()) return text_;
  std::set<size_t> wanted(common_.begin(), common_.end());
  std::vector<size_t> unread;
  const auto want = [&](std::string_view name) {
    for (auto [row, end] = byName_.equal_range(name); row != end; ++row) {
      if (wanted.insert(row->second).second) unread.push_back(row->second);
    }
  };
  want(kernel);
  while (!unread.empty()) {
    Lexer lexer(declarations_[unread.back()].text, kFile);
    unread.pop_back();
    while (!lexer.at(Kind::End)) {
      if (const Token token = lexer.take(); token.kind == Kind::Name) want(token.text);
    }
  }
  std::string text;
  for (const size_t index : wanted) {
    const Declaration& declaration = declarations_[index];
    if (declaration.holdsVariables) {
      const auto lines = static_cast<size_t>(std::ranges::count(text, '\n'));
      text.append(std::max<size_t>(declaration.line - 1, lines) - lines, '\n');
    }
    text += declaration.text;
  }
  return text;
}

}  // namespace twofold::ptx
