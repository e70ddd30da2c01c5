#include "ptx/linker.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ptx/lexer.h"
#include "ptx/module_index.h"
#include "ptx/parser.h"
#include "support/text.h"

namespace twofold::ptx {
namespace {

using Kind = Declaration::Kind;

constexpr uint32_t kVolta = 70;

struct Unit {
  std::vector<Declaration> declarations;
  std::set<std::string_view> renamed;
  size_t number = 0;
};

// All dynamic shared memory starts at one address, whatever its name.
bool isPrivate(const Declaration& declaration) {
  if (declaration.kind != Kind::Variable || declaration.linkage != Linkage::Extern)
    return declaration.linkage == Linkage::Internal;
  return declaration.text.find(".shared") != std::string_view::npos;
}

int strengthOf(const Declaration& declaration) {
  if (!declaration.isDefinition) return 0;
  return declaration.linkage == Linkage::Visible ? 2 : 1;
}

class Linker {
 public:
  explicit Linker(std::span<const std::string> modules) {
    for (const std::string& text : modules)
      units_.push_back({.declarations = splitModule(text), .number = units_.size()});
    resolveNames();
  }

  std::optional<std::string> link() {
    std::optional<std::string> text = header();
    if (!text) return std::nullopt;
    for (const Unit& unit : units_) {
      for (const Declaration& declaration : unit.declarations) {
        if (declaration.holdsVariables) return std::nullopt;
        *text += linked(unit, declaration);
      }
    }
    return text;
  }

 private:
  struct Symbol {
    const Unit* unit = nullptr;
    const Declaration* declaration = nullptr;
    bool isPrinted = false;
  };

  void resolveNames() {
    std::map<std::string_view, std::set<size_t>> users;
    for (const Unit& unit : units_) {
      for (const Declaration& declaration : unit.declarations) {
        for (const std::string_view name : declaration.names) {
          users[name].insert(unit.number);
          if (isPrivate(declaration)) continue;
          Symbol& best = symbols_[name];
          if (!best.declaration || strengthOf(declaration) > strengthOf(*best.declaration))
            best = {&unit, &declaration};
        }
      }
    }
    for (Unit& unit : units_) {
      for (const Declaration& declaration : unit.declarations) {
        for (const std::string_view name : declaration.names) {
          if (isPrivate(declaration) && declaration.kind != Kind::Alias && users[name].size() > 1)
            unit.renamed.insert(name);
        }
      }
    }
  }

  std::optional<std::string> header() const {
    Module newest;
    uint32_t version = 0;
    uint32_t oldestTarget = UINT32_MAX;
    for (const Unit& unit : units_) {
      std::string text;
      for (const Declaration& declaration : unit.declarations) {
        if (declaration.kind == Kind::Header) text += declaration.text;
      }
      Module own = parse(text, "module.ptx");
      version = std::max(version, own.version);
      oldestTarget = std::min(oldestTarget, own.smVersion);
      // As text, sm_90a comes after sm_90.
      if (std::tie(own.smVersion, own.target) > std::tie(newest.smVersion, newest.target))
        newest = std::move(own);
    }
    if (oldestTarget < kVolta && newest.smVersion >= kVolta) return std::nullopt;
    return formatted(".version {}.{}\n.target {}\n.address_size {}\n", version / 10, version % 10,
                     newest.target, newest.addressBits);
  }

  std::string linked(const Unit& unit, const Declaration& declaration) {
    if (declaration.kind == Kind::Header || declaration.kind == Kind::Debug) return "";
    if (declaration.names.empty() || isPrivate(declaration)) return rewritten(unit, declaration);
    Symbol& symbol = symbols_.at(declaration.names.front());
    // A variable moves up to where it is first declared.
    if (declaration.kind == Kind::Variable) {
      return std::exchange(symbol.isPrinted, true) ? ""
                                                   : rewritten(*symbol.unit, *symbol.declaration);
    }
    if (&declaration == symbol.declaration) {
      symbol.isPrinted = true;
      return rewritten(unit, declaration);
    }
    if (declaration.isDefinition || symbol.isPrinted) return "";
    std::string prototype = rewritten(unit, declaration);
    if (constexpr std::string_view kExtern = ".extern"; prototype.starts_with(kExtern)) {
      prototype.replace(0, kExtern.size(),
                        symbol.declaration->linkage == Linkage::Weak ? ".weak" : ".visible");
    }
    return prototype;
  }

  // With the unit's own names, and its own numbers for source files.
  std::string rewritten(const Unit& unit, const Declaration& declaration) const {
    std::string text;
    std::string_view rest = declaration.text;
    bool fileFollows = false;
    for (Lexer lexer(declaration.text, "module.ptx"); !lexer.at(Token::Kind::End);) {
      const Token token = lexer.take();
      std::string replacement;
      if (token.kind == Token::Kind::Name && unit.renamed.contains(token.text))
        replacement = formatted("{}$linked{}", token.text, unit.number);
      if (const auto file = fileFollows ? parseUnsigned(token.text) : std::nullopt)
        replacement = std::to_string(*file * units_.size() + unit.number);
      fileFollows = token.kind == Token::Kind::DotWord ? token.text == "file" || token.text == "loc"
                                                       : token.text == "inlined_at";
      if (replacement.empty()) continue;
      const auto before = static_cast<size_t>(token.text.data() - rest.data());
      text.append(rest.substr(0, before)).append(replacement);
      rest.remove_prefix(before + token.text.size());
    }
    return text.append(rest).append("\n");
  }

  std::vector<Unit> units_;
  std::map<std::string_view, Symbol> symbols_;
};

}  // namespace

std::optional<std::string> link(std::span<const std::string> modules) try {
  if (modules.size() == 1) return modules.front();
  return modules.empty() ? std::nullopt : Linker(modules).link();
} catch (const SyntaxError&) {
  return std::nullopt;
}

}  // namespace twofold::ptx
