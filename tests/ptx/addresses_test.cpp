// Which words become roots, and when a kernel must follow its pointers at run time.
#include <gmock/gmock.h>

#include "ptx/support.h"
#include "support/text.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Such as "0:r 3+8:wd *": each root, whether it is read, written or droppable, and a star if
/// pointers are followed.
std::string rootsOf(const std::string& code, const std::string& declarations = "") {
  const KernelManifest kernel = manifestFor(code, declarations);
  if (!kernel.refusal.empty()) return kernel.refusal;
  std::vector<std::string> parts;
  for (const ArgumentInfo& argument : kernel.arguments) {
    if (argument.kind != ArgumentKind::Buffer) continue;
    const AddressSource& source = argument.source;
    parts.push_back(formatted(
        "{}{}:{}{}{}", source.symbol.empty() ? std::to_string(source.parameter) : source.symbol,
        source.offset == 0 ? "" : formatted("+{}", source.offset), argument.read ? "r" : "",
        argument.written ? "w" : "", argument.droppable ? "d" : ""));
  }
  if (kernel.followsPointers) parts.emplace_back(kernel.writesThroughPointers ? "*w" : "*");
  return join(parts, " ");
}

TEST(PtxRoots, FollowTheParameters) {
  const KernelManifest kernel = manifestFor("ld.global.u32 r, [b]; st.global.u32 [a], r;");
  ASSERT_EQ(kernel.arguments.size(), 6U);
  EXPECT_EQ(kernel.arguments[3].kind, ArgumentKind::Value);
  EXPECT_EQ(kernel.arguments[3].bytes, 16U);
  EXPECT_EQ(rootsOf("ld.global.u32 r, [b]; st.global.u32 [a], r;"), "0:wd 1:r");
}

TEST(PtxRoots, AreFoundInsideStructures) {
  EXPECT_EQ(rootsOf("ld.param.v2.u64 {x, y}, [pair]; st.global.u64 [y], x;"), "3+8:wd");
  EXPECT_EQ(rootsOf("mov.b64 x, pair; add.s64 x, x, 4; ld.param.u64 y, [x+4]; st.u32 [y], t;"),
            "3+8:wd");
  EXPECT_EQ(rootsOf("mov.b64 x, pair; add.s64 x, x, c; ld.param.u64 y, [x]; st.u32 [y], t;"), "*w");
}

TEST(PtxRoots, LeaveOutOffsets) {
  EXPECT_EQ(rootsOf("cvta.to.global.u64 x, a; add.s64 x, b, x; st.global.u8 [x], t;"), "0:wd");
  EXPECT_EQ(rootsOf("shl.b64 y, b, 2; add.s64 x, a, y; st.u32 [x], t;"), "0:wd");
  EXPECT_EQ(rootsOf("mad.lo.s64 x, b, c, a; st.u32 [x], t;"), "0:wd");
  EXPECT_EQ(
      rootsOf(
          "ld.global.u64 y, [b]; cvta.to.global.u64 x, a; add.s64 x, x, y; st.global.u8 [x], t;"),
      "0:wd 1:r");
}

TEST(PtxRoots, KeepBothSidesOfAnAmbiguousSumOrChoice) {
  EXPECT_EQ(rootsOf("add.s64 x, a, b; st.u8 [x], t;"), "0:w 1:w");
  EXPECT_EQ(rootsOf("setp.eq.u32 p, t, 0; selp.b64 x, a, b, p; st.u8 [x], t;"), "0:w 1:w");
}

TEST(PtxRoots, GiveWayToTheRangeTestWhereAnAddressIsNotTraced) {
  EXPECT_EQ(rootsOf("ld.global.u64 x, [b]; ld.u32 r, [x]; st.global.u32 [a], r;"), "0:w 1:r *");
  EXPECT_EQ(rootsOf("mov.b64 {r, s}, a; mov.b64 x, {r, s}; add.s64 x, x, b; st.u32 [x], t;"), "*w");
  EXPECT_EQ(rootsOf("cvta.to.global.u64 x, a; cvta.to.global.u64 y, b; sub.s64 y, y, x; add.s64 x, "
                    "x, y; st.global.u32 [x], t;"),
            "*w");
  EXPECT_EQ(rootsOf("setp.eq.u32 p, t, 0; selp.b64 x, a, 0x7f0000000000, p; st.u32 [x], t;"), "*w");
}

TEST(PtxRoots, SurviveStoringAndOrderingAddresses) {
  EXPECT_EQ(rootsOf("setp.lt.u64 p, a, b; @p st.global.u64 [a], b;"), "0:wd");
}

TEST(PtxRoots, DoNotIncludeSharedMemoryBehindAGenericAddress) {
  EXPECT_EQ(
      rootsOf("cvta.shared.u64 x, tile; add.s64 x, x, b; st.u32 [x], t;", ".shared .b8 tile[64];"),
      "");
}

TEST(PtxRoots, IncludeTheUsersVariablesButNotTheCompilersTables) {
  const std::string declarations = ".const .u32 weight = 3; .global .u32 __cudart_table[1] = {5};";
  const std::string code =
      "ld.const.u32 r, [weight]; ld.global.u32 s, [__cudart_table]; st.global.v2.u32 [a], {r, s};";
  EXPECT_EQ(rootsOf(code, declarations), "0:wd weight:r");
  const std::string text = compilePtx(moduleWith(code, declarations)).code;
  EXPECT_THAT(text, HasSubstr("__cudart_table[4] = {5, 0, 0, 0}"));
  EXPECT_THAT(text, HasSubstr("ld.global.nc.u32"));
  EXPECT_THAT(text, Not(HasSubstr(".const")));
}

TEST(PtxRoots, AskForTwinsOnAGridOnlyToKnowAVariablesOwnAddress) {
  const auto asksForTwins = [](const std::string& code) {
    const CompileResult result =
        compilePtx(moduleWith(code, ".global .u32 v;"), {.wrapping = Wrapping::Grid});
    return std::ranges::count(result.kernels.at(0).extraParameters, Parameter::Twin,
                              &ExtraParameter::kind) != 0;
  };
  EXPECT_FALSE(asksForTwins("st.global.u64 [a], b;"));
  EXPECT_TRUE(asksForTwins("mov.u64 x, v; st.global.u64 [a], x;"));
}

}  // namespace
}  // namespace twofold
