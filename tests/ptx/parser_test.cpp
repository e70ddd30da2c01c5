#include "ptx/parser.h"

#include <bit>
#include <random>

#include <gmock/gmock.h>

#include "ptx/support.h"

namespace twofold::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Operand::Kind;

constexpr const char* kSample = R"(// A comment.
.version 9.0
.target sm_90a, debug
.address_size 64
.extern .func (.param .b32 out) helper(.param .b64 in);
.global .attribute(.managed) .align 4 .u16 grid[2][3] = {{1}, {-2, 0x304}};
.global .u64 links[] = {generic(grid)+4, 0};
.const .u8 packed[2] = {0xFF00(grid), 0xFF00(0x1234)};
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 .ptr .global .align 1 data, .param .align 8 .b8 blob[24])
.maxntid 128, 2 .minnctapersm 3 {
  .reg .b32 %r<4>; .reg .pred %p<2>;
  .loc 1 10 3
  .loc 2 50 1, function_name $L__name, inlined_at 1 10 3
  .loc 2 70 1, function_name $L__name+4, inlined_at 2 50 1
  @!%p1 ld.global.L2::128B.v2.u32 {%r0, _}, [data+-8];
again: /* Another. */
  .pragma "nounroll";
  { .reg .b64 %r1; again: shfl.sync.up.b32 %r0|%p0, %tid.y, 1, 0, -1; }
  list: .branchtargets again, end;
  shape: .callprototype (.param .b32 _) _ (.param .b64 _);
  call.uni (%r0), helper, (%r1);
end:
}
.file 1 "/src/main.cu", 1700000000, 120
.section .debug_str { $L__name: .b8 102, 0 .b32 .debug_abbrev+4 }
)";

Operand operandOf(const std::string& text) {
  return parse(moduleWith("mov.b64 x, " + text + ";"), "k.ptx")
      .functions[0]
      .instructions.back()
      .operands.at(1);
}

std::string errorOf(const std::string& text) {
  try {
    parse(text, "k.ptx");
  } catch (const SyntaxError& error) {
    return error.what();
  }
  return "no error";
}

TEST(PtxParser, ReadsVariables) {
  const Module module = parse(kSample, "k.ptx");
  EXPECT_EQ(module.version, 90U);
  EXPECT_EQ(module.target, "sm_90a");
  EXPECT_TRUE(module.findVariable("grid")->managed);
  EXPECT_EQ(module.findVariable("grid")->bytes(), 12U);
  EXPECT_THAT(module.findVariable("grid")->initialBytes,
              ElementsAre(1, 0, 0, 0, 0, 0, 0xFE, 0xFF, 4, 3));
  const Variable& links = *module.findVariable("links");
  EXPECT_EQ(links.bytes(), 16U);
  EXPECT_THAT(links.relocations, ElementsAre(testing::FieldsAre(0, 8, 0, "grid", 4, true)));
  EXPECT_THAT(module.findVariable("packed")->relocations,
              ElementsAre(testing::FieldsAre(0, 1, 1, "grid", 0, false)));
  EXPECT_THAT(module.findVariable("packed")->initialBytes, ElementsAre(0, 0x12));
  EXPECT_EQ(module.findVariable("dynamic")->bytes(), 0U);
}

TEST(PtxParser, ReadsFunctions) {
  const Module module = parse(kSample, "k.ptx");
  EXPECT_FALSE(module.findFunction("helper")->defined);
  const Function& kernel = *module.findFunction("k");
  EXPECT_EQ(kernel.parameters[0].pointee, Space::Global);
  EXPECT_EQ(kernel.parameters[0].alignment, 8U);
  EXPECT_THAT(kernel.directives.at("maxntid"), ElementsAre(128, 2));
  ASSERT_EQ(kernel.instructions.size(), 3U);

  const Instruction& load = kernel.instructions[0];
  EXPECT_THAT(load.modifiers, ElementsAre("global", "L2::128B", "v2", "u32"));
  EXPECT_TRUE(load.guard->negated);
  EXPECT_EQ(load.operands[0].elements[1].kind, Kind::Sink);
  EXPECT_EQ(load.operands[1].elements[0].value, -8);
  EXPECT_EQ(load.position.line, 16U);
  EXPECT_EQ(load.source, (SourceLine{1, 10, 3}));

  const Instruction& shuffle = kernel.instructions[1];
  EXPECT_EQ(shuffle.operands[0].kind, Kind::Pair);
  EXPECT_EQ(shuffle.operands[1].component, "y");
  EXPECT_EQ(kernel.findVariable("%r1", shuffle.scope)->variable->type.bits, 64U);
  EXPECT_EQ(kernel.findVariable("%r1", 0)->variable->type.bits, 32U);
  EXPECT_FALSE(kernel.findVariable("%r4", 0));
  EXPECT_EQ(kernel.findLabel("end", shuffle.scope), 3U);
  EXPECT_THAT(*kernel.findBranchTargets("list", 0), ElementsAre("again", "end"));
  EXPECT_EQ(kernel.instructions[2].operands[2].kind, Kind::List);
}

TEST(PtxParser, FoldsEveryFormOfLiteral) {
  const std::pair<const char*, int64_t> integers[] = {
      {"0x1FU", 31},       {"017", 15},           {"0b101", 5},         {"0xFFFFFFFFFFFFFFFF", -1},
      {"WARP_SZ - 1", 31}, {"-(2 + 3 * 4)", -14}, {"1 << 4 | 1", 17},   {"-7 / 2", -3},
      {"-8 >> 1", -4},     {"-1 < 0 ? 5 : 6", 5}, {"(.u64) -1 < 0", 0}, {"!3 + ~0", -1}};
  for (const auto& [text, value] : integers) EXPECT_EQ(operandOf(text).value, value) << text;
  const Type single = *typeNamed("f32");
  for (const char* text :
       {"0fBFC00000", "-0F3FC00000", "0dBFF8000000000000", "-1.5", "-15e-1", "0.5 - 2.0"}) {
    EXPECT_EQ(operandOf(text).bitsAs(single), std::bit_cast<uint32_t>(-1.5F)) << text;
  }
}

TEST(PtxParser, LocatesErrors) {
  EXPECT_THAT(errorOf(".version 9\n"), HasSubstr("k.ptx:1:10: error: this is not a PTX version"));
  EXPECT_THAT(errorOf(moduleWith("add.u32 r, s t;")),
              HasSubstr("k.ptx:8:16: error: expected ',' or ';'"));
  EXPECT_THAT(errorOf(moduleWith("mov.u32 r, 09;")),
              HasSubstr("8:14: error: this is not a valid number"));
  EXPECT_THAT(errorOf(moduleWith("mov.u32 r, 1 / 0;")), HasSubstr("division by zero"));
  EXPECT_THAT(errorOf(moduleWith("l: l: ret;")), HasSubstr("defined twice"));
  EXPECT_THAT(errorOf(moduleWith("/* ret;")), HasSubstr("8:3: error: this comment does not end"));
  EXPECT_THAT(errorOf(moduleWith("", ".global .u8 v[2] = {1, 2, 3};")), HasSubstr("too long"));
}

TEST(PtxParser, BoundsWhatTheTextCanAskFor) {
  EXPECT_THAT(errorOf(moduleWith(std::string(100'000, '{'))), HasSubstr("nest too deeply"));
  EXPECT_THAT(errorOf(moduleWith("mov.u32 r, " + std::string(100'000, '['))),
              HasSubstr("nest too deeply"));
  EXPECT_THAT(errorOf(moduleWith("mov.u32 r, " + std::string(100'000, '('))),
              HasSubstr("nests too deeply"));
  EXPECT_THAT(errorOf(moduleWith(".reg .b32 %r<4000000000>;")), HasSubstr("a register count"));
  EXPECT_THAT(errorOf(moduleWith("", ".global .u8 v[4000000000][4000000000];")),
              HasSubstr("too large"));
}

TEST(PtxParser, RejectsEveryCutInsideAKernel) {
  const std::string text = kSample;
  for (size_t size = text.find(".visible") + 1; size < text.find("}\n.file"); ++size) {
    EXPECT_THAT(errorOf(text.substr(0, size)), HasSubstr(": error: ")) << size;
  }
}

TEST(PtxParser, LocatesRandomDamageInsideTheText) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat
  int rejected = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = kSample;
    const size_t place = random() % text.size();
    text.replace(place, random() % 4,
                 trial % 2 == 0 ? text.substr(random() % text.size(), 3)
                                : std::string(1, static_cast<char>(random())));
    try {
      parse(text, "k.ptx");
    } catch (const SyntaxError& error) {
      ++rejected;
      EXPECT_GE(error.position.line, 1U) << text;
      EXPECT_LE(error.position.line, std::ranges::count(text, '\n') + 1) << text;
    }
  }
  EXPECT_GT(rejected, 1000);
}

}  // namespace
}  // namespace twofold::ptx
