// Which loads are fetched ahead or kept. execution_test.cpp shows that the results stay the same.
#include <gmock/gmock.h>

#include "ptx/support.h"
#include "support/text.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::Not;

// x is the thread's word of `a`, and the kernel stores r to its word of `b`.
CompileResult compiled(const std::string& loads, const Variant& variant = {}) {
  return compilePtx(moduleWith(formatted(R"(
    mov.u32 s, %ctaid.x; mad.lo.u32 s, s, 256, t;
    mad.wide.u32 x, s, 4, a; mad.wide.u32 y, s, 4, b; mov.u32 r, 0;
    {}
    st.global.u32 [y], r;)",
                                         loads)),
                    variant);
}

bool prefetches(const std::string& loads, const Variant& variant = {}) {
  const CompileResult result = compiled(loads, variant);
  EXPECT_EQ(result.kernels.at(0).refusal, "");
  return result.code.find("prefetch") != std::string::npos;
}

TEST(Prefetch, TakesLoadsThatFollowFromIds) {
  EXPECT_TRUE(prefetches("ld.global.u32 r, [x];"));
  EXPECT_TRUE(prefetches("setp.lt.u32 p, s, 999; @p ld.global.u32 r, [x];"));
}

TEST(Prefetch, LeavesLoadsThatDataDecide) {
  EXPECT_FALSE(prefetches("ld.global.u32 s, [c]; setp.ne.u32 p, s, 0; @p ld.global.u32 r, [x];"));
  EXPECT_FALSE(prefetches("ld.global.u32 s, [c]; mad.wide.u32 x, s, 4, x; ld.global.u32 r, [x];"));
}

TEST(Prefetch, LeavesAThreadThatHasManyBytesUnderWay) {
  EXPECT_FALSE(prefetches("ld.global.v4.u32 {r, s, t, _}, [x];"));
}

TEST(Prefetch, IsNoPlaceForAnInjectedFault) {
  EXPECT_FALSE(prefetches("ld.global.u32 r, [x];", {.injection = Injection::Transient}));
}

std::string sumOf(const char* buffer, int words) {
  std::string code;
  for (int word = 0; word < words; ++word)
    code += formatted("ld.global.u32 s, [{}+{}]; add.u32 r, r, s;", buffer, 4 * word);
  return code;
}

TEST(CommonLoads, GetMoreRegistersIfTheyAreManyAndConstant) {
  EXPECT_THAT(compiled(sumOf("c", 9)).code, HasSubstr(".maxnreg"));
  EXPECT_THAT(compiled(sumOf("c", 3)).code, Not(HasSubstr(".maxnreg")));
  EXPECT_THAT(compiled(sumOf("b", 9)).code, Not(HasSubstr(".maxnreg")));
  EXPECT_THAT(compiled(sumOf("x", 9)).code, Not(HasSubstr(".maxnreg")));
  EXPECT_THAT(compiled(sumOf("c", 9), {.twinInputs = true}).code, Not(HasSubstr(".maxnreg")));
}

TEST(Brief, IsAKernelWithoutALoop) {
  EXPECT_TRUE(compiled("").kernels.at(0).isBrief);
  EXPECT_FALSE(
      compiled("again: add.u32 r, r, 3; setp.lt.u32 p, r, t; @p bra again;").kernels.at(0).isBrief);
}

}  // namespace
}  // namespace twofold
