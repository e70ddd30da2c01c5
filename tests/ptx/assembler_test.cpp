// Gives the printed PTX to NVIDIA's assembler. Nothing here is run.
#include <gmock/gmock.h>

#include "ptx/parser.h"
#include "ptx/support.h"
#include "support/files.h"
#include "support/subprocess.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Variant kRoundTrip{.wrapping = Wrapping::None, .instrument = Instrument::None};

std::string transformed(const std::string& text, const Variant& variant) {
  const CompileResult result = compilePtx(text, variant);
  EXPECT_EQ(result.error, "");
  for (const KernelManifest& kernel : result.kernels) EXPECT_EQ(kernel.refusal, "") << kernel.name;
  return result.code;
}

/// Returns the assembler's remarks.
std::string assemble(const std::string& text, const std::string& optimisation) {
  const TemporaryDirectory directory;
  replaceFile(directory.path() / "k.ptx", text);
  const SubprocessResult result =
      run({.command = {TWOFOLD_PTXAS, "-arch=sm_90a", optimisation, directory.path() / "k.ptx",
                       "-o", directory.path() / "k.cubin"}});
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.errors;
}

/// Without what the lifter may write in other ways: moves, control flow, parameters, and integer
/// operations that serve them. A call counts as the callee's instructions.
void countOpcodes(const ptx::Module& module, const ptx::Function& function,
                  std::map<std::string, int>& counts) {
  for (const ptx::Instruction& instruction : function.instructions) {
    if (instruction.opcode == "call") {
      const ptx::Function& callee = *module.findFunction(
          instruction.operands[instruction.operands[0].name.empty() ? 1 : 0].name);
      if (callee.defined) {
        countOpcodes(module, callee, counts);
      } else {
        ++counts[callee.name];
      }
    }
    const std::vector<ptx::Type> types = instruction.types();
    const bool onFloats = std::ranges::count(types, ptx::Type::Kind::Float, &ptx::Type::kind) != 0;
    static const std::set<std::string> always{
        "ld",    "st",   "atom",  "red", "cp",  "bar", "barrier", "shfl", "vote", "match",
        "redux", "wmma", "wgmma", "mul", "mad", "div", "rem",     "addc", "trap"};
    const bool movesParameter = instruction.space() == ptx::Space::Parameter;
    if (instruction.opcode != "mov" && !movesParameter &&
        (onFloats || always.contains(instruction.opcode))) {
      // A product that only crosses a call gains .rn.
      ++counts[instruction.opcode == "mul" && onFloats ? "mul." + instruction.modifiers.back()
                                                       : instruction.mnemonic()];
    }
  }
}

class PtxAssembler : public testing::TestWithParam<const char*> {};

TEST_P(PtxAssembler, AcceptsEveryVariant) {
  const std::string text = compiledFile(GetParam());
  const Variant variants[] = {
      kRoundTrip,
      {.twinInputs = true, .plantFault = true, .boundAtomics = true},
      {.instrument = Instrument::None, .twinInputs = true},
      {.wrapping = Wrapping::Grid, .stagger = true},
      {.wrapping = Wrapping::Grid, .instrument = Instrument::None, .plantFault = true},
      {.wrapping = Wrapping::Grid, .instrument = Instrument::Locate}};
  for (const Variant& variant : variants) assemble(transformed(text, variant), "-O0");
  // It would remark on a wgmma that it has to run one at a time.
  EXPECT_EQ(assemble(transformed(text, {}), "-O3"), "");
}

TEST_P(PtxAssembler, RoundTripKeepsTheOpcodeCounts) {
  const std::string text = compiledFile(GetParam());
  const ptx::Module before = ptx::parse(text, "before");
  const ptx::Module after = ptx::parse(transformed(text, kRoundTrip), "after");
  for (const ptx::Function& kernel : before.functions) {
    if (!kernel.isKernel) continue;
    const ptx::Function* printed = after.findFunction(kernel.name);
    ASSERT_NE(printed, nullptr) << kernel.name;
    std::map<std::string, int> expected;
    std::map<std::string, int> found;
    countOpcodes(before, kernel, expected);
    countOpcodes(after, *printed, found);
    EXPECT_EQ(found, expected) << kernel.name;
    EXPECT_EQ(printed->directives, kernel.directives) << kernel.name;
    EXPECT_EQ(printed->parameters.size(), kernel.parameters.size()) << kernel.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Files, PtxAssembler,
                         testing::Values("lifted_kernels.ptx", "lifted_hardware_kernels.ptx"));

TEST(PtxHeader, LeavesRoomForAGroupSizeUnlessThereIsOne) {
  std::string open = transformed(moduleWith("st.global.u32 [a], t;"), {});
  const size_t marker = open.find(kPtxGroupSizeMarker);
  ASSERT_NE(marker, std::string::npos);
  assemble(open.replace(marker, kPtxGroupSizeMarker.size(), ".maxntid 64, 2, 1"), "-O0");

  const CompileResult fixed = compilePtx(
      ".version 6.4\n.target sm_70\n.address_size 64\n.entry k() .reqntid 64, 2 { ret; }");
  EXPECT_THAT(fixed.code, Not(HasSubstr(std::string(kPtxGroupSizeMarker))));
  EXPECT_THAT(fixed.code, HasSubstr(".target sm_80"));
  EXPECT_THAT(fixed.kernels.at(0).requiredGroupSize, testing::ElementsAre(64, 2, 1));
  assemble(fixed.code, "-O0");
}

TEST(PtxHeader, OfANewerVersionLeavesTheVerdictToTheInstructions) {
  const auto newer = [](const std::string& code) {
    std::string text = moduleWith(code);
    return text.replace(text.find("8.0"), 3, "9.4");
  };
  assemble(transformed(newer("st.global.u32 [a], t;"), {}), "-O0");
  EXPECT_THAT(compilePtx(newer("fabric.submit;")).kernels.at(0).refusal, HasSubstr("fabric"));
}

TEST(PtxRareForms, AssembleInEveryVariant) {
  std::string text = moduleWith(
      R"(.reg .v2 .u32 both; .reg .b128 wide; .global .u32 own;
         mov.v2.u32 both, {t, t}; call (both), swap, (both); mov.b64 x, both;
         mov.b128 wide, {x, x}; setp.eq.u32 p, both.g, 0; @p st.release.gpu.global.b128 [a], wide;
         atom.global.exch.b128 wide, [b], wide; red.global.add.u32 [own], 1;)",
      R"(.func (.reg .v2 .u32 out) swap(.reg .v2 .u32 in) {
           .reg .b64 stack; alloca.u64 stack, 16; ld.local.u32 out.x, [stack]; mov.u32 out.y, in.x; })");
  text.replace(text.find("8.0"), 3, "8.3");
  for (const Variant& variant : {kRoundTrip, Variant{.plantFault = true},
                                 Variant{.wrapping = Wrapping::Grid, .stagger = true}})
    assemble(transformed(text, variant), "-O0");
}

// From sm_70 on, the assembler lets the threads of a warp drift apart.
TEST(PtxHeader, CodeFromBeforeVoltaKeepsItsLockstep) {
  const auto beforeVolta = [](const std::string& code) {
    std::string text = moduleWith(code);
    return text.replace(text.find("sm_90"), 5, "sm_52");
  };
  const std::string text = beforeVolta(R"(
    .shared .b32 cells[64];
    mov.u32 r, cells; mad.lo.u32 r, t, 4, r;
    st.volatile.shared.u32 [r], t; ld.volatile.shared.u32 s, [r+4];
    bar.sync 0;
    st.global.u32 [a], s;)");
  const Variant variants[] = {{},
                              {.twinInputs = true, .plantFault = true},
                              {.injection = Injection::Transient},
                              {.wrapping = Wrapping::Grid, .stagger = true},
                              {.wrapping = Wrapping::Part, .instrument = Instrument::None}};
  for (const Variant& variant : variants) {
    const std::string code = transformed(text, variant);
    EXPECT_THAT(code, HasSubstr(".target sm_60"));
    assemble(code, "-O0");
  }
  for (const Variant& variant :
       {Variant{.wrapping = Wrapping::Grid, .pairing = Pairing::LanesByShuffle},
        Variant{.wrapping = Wrapping::Part, .instrument = Instrument::None, .startsEarly = true}})
    EXPECT_THAT(compilePtx(text, variant).kernels.at(0).refusal, HasSubstr("sm_70 or later"));
  assemble(transformed(beforeVolta("st.global.u32 [a], t;"), {.pairing = Pairing::Groups}), "-O0");
}

}  // namespace
}  // namespace twofold
