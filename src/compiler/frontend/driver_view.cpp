#include "compiler/frontend/driver_view.h"

#include <array>
#include <bit>

#include <clang/Basic/CharInfo.h>
#include <clang/Lex/MacroArgs.h>
#include <clang/Lex/Preprocessor.h>

#include "support/text.h"

namespace twofold::compiler {
using namespace clang;
using llvm::is_contained;
namespace {

// Feature tests become macros that expand to this one, which is defined anew for each use.
constexpr StringRef kOutcome = "__twofold_outcome";
// Goes before a test's name, once its operand is expanded.
constexpr StringRef kExpanded = "__twofold_expanded";

constexpr std::array<StringRef, 13> kTests{"__has_builtin",
                                           "__has_constexpr_builtin",
                                           "__has_feature",
                                           "__has_extension",
                                           "__has_warning",
                                           "__is_identifier",
                                           "__building_module",
                                           "__is_target_arch",
                                           "__is_target_vendor",
                                           "__is_target_os",
                                           "__is_target_environment",
                                           "__is_target_variant_os",
                                           "__is_target_variant_environment"};
constexpr std::array<StringRef, 4> kTestsThatExpand{
    "__has_attribute", "__has_c_attribute", "__has_cpp_attribute", "__has_declspec_attribute"};

// NVIDIA's driver writes INFINITY and NAN with this function.
constexpr const char* kIntAsFloat =
    "#define __int_as_float(bits) __builtin_bit_cast(float, (int)(bits))\n";

bool isTest(StringRef name) {
  return is_contained(kTests, name) || is_contained(kTestsThatExpand, name);
}

// As PoCL calls sin _cl_sin. The printed code goes through the same macros. A macro with parameters
// also comes back as its own name.
bool onlyRenames(StringRef name, StringRef expansion) {
  return expansion == name || (isValidAsciiIdentifier(expansion) && expansion.starts_with("_") &&
                               expansion.ends_with(("_" + name).str()));
}

// The driver may define these after the program's options, and so have the last word.
bool isReserved(StringRef name) {
  return name.starts_with("_") || name.starts_with_insensitive("cl_");
}

class Watcher : public PPCallbacks {
 public:
  Watcher(Preprocessor& preprocessor, const ProgramSource& source, Reliance& reliance)
      : preprocessor_(&preprocessor), source_(&source), reliance_(&reliance) {}

  void Ifdef(SourceLocation, const Token& name, const MacroDefinition&) override { tested(name); }
  void Ifndef(SourceLocation, const Token& name, const MacroDefinition&) override { tested(name); }
  void Elifdef(SourceLocation, const Token& name, const MacroDefinition&) override { tested(name); }
  void Elifndef(SourceLocation, const Token& name, const MacroDefinition&) override {
    tested(name);
  }
  using PPCallbacks::Elifdef;
  using PPCallbacks::Elifndef;
  void Defined(const Token& name, const MacroDefinition&, SourceRange) override { tested(name); }

  void MacroExpands(const Token& token, const MacroDefinition& definition, SourceRange,
                    const MacroArgs* arguments) override {
    if (!inProgram(token.getLocation())) return;
    const MacroInfo& macro = *definition.getMacroInfo();
    StringRef name = token.getIdentifierInfo()->getName();
    if (macro.isBuiltinMacro()) return expandsBuiltIn(name);
    if (isProgramsOwn(name, macro)) {
      if (arguments) notePastedAndQuoted(macro, *arguments);
      return;
    }
    if (name.consume_front(kExpanded) || is_contained(kTests, name)) {
      if (arguments) answerTest(name, *arguments);
      return;
    }
    if (name == kOutcome || isTest(name)) return;
    if (preprocessor_->isParsingIfOrElifDirective()) {
      tested(token);
    } else if (name == "CLK_LOCAL_MEM_FENCE" || name == "CLK_GLOBAL_MEM_FENCE") {
      return;  // These are printed by name.
    }
    if (!macro.isObjectLike() || ask(name.str())) return;
    // The standard gives these no values, and NVIDIA's driver declares them in enumerations.
    if (name.starts_with("CLK_") && source_->deviceMacros.contains(name.str()) &&
        !preprocessor_->isParsingIfOrElifDirective())
      ask("(int)" + name.str());
  }

  // Clang's outcome stands, since it has to read the file; the driver must agree.
  void HasInclude(SourceLocation, StringRef name, bool angled, OptionalFileEntryRef file,
                  SrcMgr::CharacteristicKind) override {
    // Every driver looks in the program's folders. Only some look in the working directory.
    const StringRef folder = file ? file->getName().drop_back(name.size()) : "";
    if (!is_contained({"", "./"}, folder)) return;
    const std::string question = angled ? formatted("__has_include(<{}>)", name.str())
                                        : formatted("__has_include(\"{}\")", name.str());
    if (const std::string* answer = ask(question); answer && (*answer == "1") != file.has_value())
      refuse(formatted("the driver's compiler does not agree on {}", question));
  }

  void see(const Token& token) {
    if (token.isAnnotation()) return seePragma(token);
    const IdentifierInfo* name =
        token.is(tok::raw_identifier) ? nullptr : token.getIdentifierInfo();
    if (!name || !inProgram(token.getLocation())) return;
    lastNames_ = {lastNames_[1], lastNames_[2], name->getName()};
    if (name->hasMacroDefinition() || name->isStr("defined")) return;
    // A driver names the file as it likes, and may put text before the source or rename a kernel.
    if (token.isOneOf(tok::kw___builtin_FILE, tok::kw___builtin_FILE_NAME, tok::kw___builtin_LINE,
                      tok::kw___builtin_COLUMN, tok::kw___builtin_FUNCTION,
                      tok::kw___PRETTY_FUNCTION__))
      return refuseForValueOf(name->getName());
    if (!preprocessor_->isParsingIfOrElifDirective()) {
      if (token.is(tok::identifier) && !name->getName().starts_with("__VA_"))
        reliance_->plainNames.insert(name->getName().str());
    } else if (!isTest(name->getName()) && !name->getName().starts_with("__has_")) {
      ask(name->getName().str());
    }
  }

 private:
  bool inProgram(SourceLocation location) const {
    const SourceManager& files = preprocessor_->getSourceManager();
    location = files.getExpansionLoc(location);
    return location.isValid() &&
           files.getFileID(location) != preprocessor_->getPredefinesFileID() &&
           !files.getFilename(location).starts_with(kOwnHeaders);
  }

  bool isProgramsOwn(StringRef name, const MacroInfo& macro) const {
    const SourceLocation place = macro.getDefinitionLoc();
    return place.isValid() &&
           (inProgram(place) ||
            (preprocessor_->getSourceManager().isWrittenInCommandLineFile(place) &&
             (!isReserved(name) || macro.isFunctionLike())));
  }

  /// Null while there is no answer, and where the driver does not define the name.
  const std::string* ask(const std::string& question) {
    reliance_->questions.insert(question);
    const auto found = source_->deviceMacros.find(question);
    if (found == source_->deviceMacros.end()) return nullptr;
    const std::optional<std::string>& answer = found->second;
    return answer ? &*answer : nullptr;
  }

  void refuse(const std::string& reason) {
    if (reliance_->refusal.empty()) reliance_->refusal = reason;
  }

  void refuseForValueOf(StringRef name) {
    refuse(formatted("only the driver's own build can give {} its value", name.str()));
  }

  void tested(const Token& token) {
    if (!inProgram(token.getLocation())) return;
    const IdentifierInfo* name = token.getIdentifierInfo();
    const MacroInfo* macro = preprocessor_->getMacroInfo(name);
    if (macro && isProgramsOwn(name->getName(), *macro)) return;
    // Its expansion says as much, and spares a round.
    const auto known = source_->deviceMacros.find(name->getName().str());
    if (known == source_->deviceMacros.end() || !known->second)
      ask(std::string(kWhetherDefined) + name->getName().str());
  }

  void expandsBuiltIn(StringRef name) {
    if (name == "__FLT_EVAL_METHOD__") {
      ask(name.str());
    } else if (!is_contained({"__LINE__", "__COUNTER__", "_Pragma", "__has_include"}, name)) {
      refuseForValueOf(name);
    }
  }

  // A name that an outer macro passes on would have been expanded, had it been a macro.
  void notePastedAndQuoted(const MacroInfo& macro, const MacroArgs& arguments) {
    const ArrayRef<Token> body = macro.tokens();
    for (const auto [index, token] : llvm::enumerate(body)) {
      const int parameter = macro.getParameterNum(token.getIdentifierInfo());
      const bool quoted = index > 0 && body[index - 1].is(tok::hash);
      const bool pasted = (index > 0 && body[index - 1].is(tok::hashhash)) ||
                          (index + 1 < body.size() && body[index + 1].is(tok::hashhash));
      if (parameter < 0 || (!quoted && !pasted)) continue;
      for (const Token* word = arguments.getUnexpArgument(static_cast<unsigned>(parameter));
           word->isNot(tok::eof); ++word) {
        if (word->isNot(tok::identifier) || !word->getLocation().isMacroID()) continue;
        const std::string name = word->getIdentifierInfo()->getName().str();
        if (const MacroInfo* known = preprocessor_->getMacroInfo(word->getIdentifierInfo());
            known && (known->isBuiltinMacro() || isProgramsOwn(name, *known) || isTest(name)))
          continue;
        const std::string* answer = ask(name);
        if (quoted && answer && *answer != name && onlyRenames(name, *answer))
          refuse(formatted("it makes a string of {}, which the driver calls {}", name, *answer));
      }
    }
  }

  void answerTest(StringRef test, const MacroArgs& arguments) {
    std::string operand;
    for (const Token* word = arguments.getUnexpArgument(0); word->isNot(tok::eof); ++word)
      operand += preprocessor_->getSpelling(*word);
    const std::string* answer = ask(formatted("{}({})", test.str(), operand));
    MacroInfo* outcome = preprocessor_->AllocateMacroInfo({});
    Token number;
    number.startToken();
    number.setKind(tok::numeric_constant);
    preprocessor_->CreateString(answer ? *answer : "0", number);
    outcome->setTokens(number, preprocessor_->getPreprocessorAllocator());
    preprocessor_->appendDefMacroDirective(preprocessor_->getIdentifierInfo(kOutcome), outcome);
  }

  // Under ON, clang would choose what to fuse, and its versions choose differently. ON is OpenCL's
  // default, under which the choice is left to the driver. Fast math changes that default.
  void leaveContractionToDriver(const Token& pragma) const {
    if (std::bit_cast<uintptr_t>(pragma.getAnnotationValue()) != tok::OOS_ON ||
        preprocessor_->getLangOpts().CLUnsafeMath || preprocessor_->getLangOpts().FastRelaxedMath)
      return;
    // This is the very token that the parser gets.
    const_cast<Token&>(pragma).setAnnotationValue(
        std::bit_cast<void*>(uintptr_t{tok::OOS_DEFAULT}));
  }

  // Of the ways to steer rounding, the printer can repeat only contraction on and off.
  void seePragma(const Token& token) {
    if (token.is(tok::annot_pragma_fp_contract)) return leaveContractionToDriver(token);
    const bool switchesContraction = token.is(tok::annot_pragma_fp) && lastNames_[0] == "fp" &&
                                     lastNames_[1] == "contract" && lastNames_[2] == "off";
    if (token.isOneOf(tok::annot_pragma_fp, tok::annot_pragma_float_control,
                      tok::annot_pragma_fenv_access, tok::annot_pragma_fenv_round) &&
        !switchesContraction)
      refuse("a pragma other than FP_CONTRACT changes its floating-point rules");
  }

  Preprocessor* preprocessor_;
  const ProgramSource* source_;
  Reliance* reliance_;
  std::array<StringRef, 3> lastNames_;
};

std::string redirectedTests() {
  std::string text;
  for (const StringRef test : kTests)
    text += formatted("#undef {0}\n#define {0}(operand) {1}\n", test.str(), kOutcome.str());
  for (const StringRef test : kTestsThatExpand) {
    text +=
        formatted("#undef {0}\n#define {0}(operand) {1}{0}(operand)\n#define {1}{0}(operand) {2}\n",
                  test.str(), kExpanded.str(), kOutcome.str());
  }
  return text;
}

}  // namespace

std::string answersHeader(const DriverAnswers& answers, bool asksDriver) {
  std::string text = asksDriver ? redirectedTests() : "";
  for (const auto& [question, answer] : answers) {
    StringRef name = question;
    const bool whether = name.consume_front(kWhetherDefined);
    name.consume_front("(int)");
    if (name.contains('(')) continue;
    if (!answer) {
      // Where code only uses a name of OpenCL's header, the driver may have declared it instead.
      if (whether || isReserved(name)) text += formatted("#undef {}\n", name.str());
    } else if (whether || onlyRenames(name, *answer)) {
      text += formatted("#ifndef {0}\n#define {0} {0}\n#endif\n", name.str());
    } else {
      if (StringRef(*answer).contains("__int_as_float")) text += kIntAsFloat;
      text += formatted("#undef {0}\n#define {0} {1}\n", name.str(), *answer);
    }
  }
  return text;
}

void watchPreprocessor(Preprocessor& preprocessor, const ProgramSource& source,
                       Reliance& reliance) {
  auto watcher = std::make_unique<Watcher>(preprocessor, source, reliance);
  // Also the tokens of directives.
  preprocessor.setPreprocessToken(true);
  preprocessor.setTokenWatcher([seer = watcher.get()](const Token& token) { seer->see(token); });
  preprocessor.addPPCallbacks(std::move(watcher));
}

}  // namespace twofold::compiler
