// Cutting a kernel out of its module, and linking modules.
#include <gmock/gmock.h>

#include "ptx/linker.h"
#include "ptx/module_index.h"
#include "ptx/parser.h"
#include "ptx/support.h"

namespace twofold::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string withHeader(const std::string& text, const std::string& target = "sm_80") {
  return ".version 8.0\n.target " + target + "\n.address_size 64\n" + text;
}

std::vector<std::string> namesIn(const std::string& text) {
  const Module module = parse(text, "extract");
  std::vector<std::string> names;
  names.reserve(module.variables.size() + module.functions.size());
  for (const Variable& variable : module.variables) names.push_back(variable.name);
  for (const Function& function : module.functions) names.push_back(function.name);
  return names;
}

TEST(PtxExtract, HoldsWhatTheKernelReachesAndNothingElse) {
  const ModuleIndex index(withHeader(R"(
      .global .u32 target[2] = {1, 2};
      .global .u64 pointer = generic(target), unrelated;
      .const .u32 unused;
      .func leaf() { .reg .b64 a; ld.global.u64 a, [pointer]; }
      .func second();
      .alias second, leaf;
      .entry other() .pragma "nounroll"; { frobnicate { unused } ] ; }
      .entry k(.param .u64 p) .maxntid 32, 1, 1 { { call second; } }
      .file 1 "main.cu", 0, 0
      .section .debug_str { name: .b8 107, 0 })"));
  const std::string text = index.extract("k");
  EXPECT_THAT(namesIn(text), ElementsAre("target", "pointer", "unrelated", "leaf", "second", "k"));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("main.cu"), Not(HasSubstr("debug_str"))));
  EXPECT_EQ(compilePtx(text).kernels.at(0).refusal, "");
}

TEST(PtxExtract, DoesNotGrowWithItsModule) {
  const std::string kernel = ".entry k() { ret; }\n";
  std::string many = kernel;
  for (int number = 0; number < 1000; ++number)
    many += ".entry k" + std::to_string(number) + "() { ret; }\n";
  EXPECT_EQ(ModuleIndex(withHeader(many)).extract("k"), withHeader(kernel));
}

TEST(PtxExtract, KeepsTheLineAfterWhichAVariableIsNamed) {
  const std::string text = withHeader(
      ".entry other() {\n}\n\n.entry k() {\n.global .u32 own; red.global.add.u32 [own], 1; }");
  EXPECT_EQ(compilePtx(ModuleIndex(text).extract("k")).kernels.at(0).arguments.at(0).source.symbol,
            "$__own__8");
}

TEST(PtxExtract, OfDamagedTextIsAllOfIt) {
  const std::string text = withHeader(".entry k() { ret; } .entry cut() {");
  EXPECT_EQ(ModuleIndex(text).extract("k"), text);
}

TEST(PtxLinker, KeepsPrivateNamesApartAndTakesTheStrongestDefinition) {
  const std::string text = link(std::array{withHeader(R"(
      .file 1 "first.cu"
      .global .u32 own;
      .extern .global .u32 shared;
      .weak .func f() { trap; }
      .visible .entry k() { call f; red.global.add.u32 [own], 1; })"),
                                           withHeader(R"(
      .file 1 "second.cu"
      .global .u32 own;
      .visible .global .u32 shared = 7;
      .visible .func f() { .loc 1 9 1
        red.global.add.u32 [shared], 1; })",
                                                      "sm_90")})
                               .value();
  EXPECT_THAT(namesIn(text), ElementsAre("own$linked0", "shared", "own$linked1", "k", "f"));
  const CompileResult result = compilePtx(text);
  EXPECT_EQ(result.kernels.at(0).location, "second.cu:9");
  EXPECT_THAT(result.code, testing::AllOf(HasSubstr("sm_90"), Not(HasSubstr("trap"))));
}

TEST(PtxLinker, DeclinesWhereOneModuleCannotMeanTheSame) {
  const std::string plain = withHeader(".visible .entry k() { ret; }");
  EXPECT_TRUE(link(std::array{plain, withHeader(".func f() { }", "sm_70")}));
  EXPECT_FALSE(link(std::array{plain, withHeader(".func f() { }", "sm_52")}));
  EXPECT_FALSE(link(std::array{plain, withHeader(".func f() { .global .u32 own; }")}));
  EXPECT_FALSE(link(std::array{plain, withHeader(".func f() {")}));
}

}  // namespace
}  // namespace twofold::ptx
