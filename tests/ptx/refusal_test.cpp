// Each rule, with a kernel that breaks it and a near twin that does not.
#include <gmock/gmock.h>

#include "ptx/support.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kDeclarations = R"(
  .shared .align 8 .b8 tile[256];
  .global .u32 counter;
  .extern .func (.param .b64 out) malloc(.param .b64 bytes);
  .extern .func (.param .b32 out) vprintf(.param .b64 format, .param .b64 values);
  .extern .func elsewhere();
  .func leaf() { ret; }
  .func endless() { call endless; ret; })";

struct Rule {
  const char* reason;
  const char* refused;
  const char* accepted;
};

constexpr Rule kRules[] = {
    {"does not know the instruction frobnicate.u32", "frobnicate.u32 r, t;", "popc.b32 r, t;"},
    {"result of atom.global.add.u32", "atom.global.add.u32 r, [a], 1; st.global.u32 [b], r;",
     "atom.global.add.u32 r, [a], 1; add.u32 r, r, 1;"},
    {"result of atom.shared", "atom.shared.add.u32 r, [tile], 1; st.global.u32 [b], r;",
     "atom.shared.add.u32 r, [tile], 1;"},
    {"leaves in shared memory", "red.shared.add.f32 [tile], t;", "red.global.add.f32 [a], t;"},
    {"reads parameter 0 while updating it", "ld.global.u32 r, [a+4]; red.global.add.u32 [a], r;",
     "ld.global.u32 r, [b+4]; red.global.add.u32 [a], r;"},
    {"may wait for another block", "l: ld.acquire.gpu.u32 r, [a]; setp.eq.u32 p, r, 0; @p bra l;",
     "l: ld.acquire.gpu.u32 r, [a]; add.u32 t, t, 1; setp.lt.u32 p, t, 9; @p bra l;"},
    {"as volatile while writing it", "ld.volatile.global.u32 r, [a]; st.global.u32 [a+4], r;",
     "ld.volatile.global.u32 r, [b]; st.global.u32 [a+4], r;"},
    {"reads a clock", "mov.u64 x, %clock64;", "mov.u32 r, %laneid;"},
    {"asks where it runs", "mov.u32 r, %smid;", "mov.u32 r, %nsmid;"},
    {"whole grid", "mov.u32 r, %envreg1;", "mov.u32 r, %nctaid.y;"},
    {"clusters", "barrier.cluster.arrive;", "barrier.sync 0;"},
    {"texture or surface from memory",
     "ld.global.u64 x, [a]; tex.1d.v4.u32.s32 {r, s, r, s}, [x, {t}];",
     "selp.b64 x, a, b, p; tex.1d.v4.u32.s32 {r, s, r, s}, [x, {t}];"},
    {"reads and writes one surface",
     "suld.b.1d.b32.trap {r}, [a, {t}]; sust.b.1d.b32.trap [a, {t}], {r};",
     "suld.b.1d.b32.trap {r}, [b, {t}]; suq.width.b32 s, [a]; sust.b.1d.b32.trap [a, {s}], {r};"},
    {"surface with atomics", "sured.b.add.1d.u32.trap [a, {t}], t;",
     "sust.b.1d.b32.trap [a, {t}], {t};"},
    {"behind its textures",
     "ld.global.u64 x, [b]; tex.1d.v4.u32.s32 {r, s, r, s}, [a, {t}]; st.global.u32 [x], r;",
     "ld.global.u64 x, [b]; tex.1d.v4.u32.s32 {r, s, r, s}, [a, {t}]; ld.global.u32 r, [x];"},
    {"past the registers", "cp.async.bulk.global.shared::cta.bulk_group [a], [tile], 16;",
     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [a], 16, "
     "[tile+16];"},
    {"calls malloc", "call (x), malloc, (a);", "call (r), vprintf, (a, b);"},
    {"calls elsewhere, which is not in its module", "call elsewhere;", "call leaf;"},
    {"recursive", "call endless;", "call leaf; call leaf;"},
    {"function pointer", "shape: .callprototype _ (); call a, (), shape;", "call.uni leaf, ();"},
    {"address of a function", "mov.u64 x, leaf;", "mov.u64 x, counter;"},
    {"writes the variable counter",
     "ld.global.u64 x, [a]; ld.u32 r, [x]; st.global.u32 [counter], r;",
     "ld.global.u32 r, [a]; st.global.u32 [counter], r;"},
    {"without waiting", "bar.arrive 1, 64;", "bar.sync 1, 64;"},
    {"may return while others wait at bar.sync", "setp.lt.u32 p, t, 64; @p bar.sync 1, 64;",
     "setp.lt.u32 p, t, 64; @p bar.sync 1, 64; bar.sync 0;"},
    {"may return while others wait at bar.red",
     "setp.lt.u32 p, t, 9; @p ret; bar.red.or.pred q, 0, p;",
     "setp.lt.u64 p, c, 9; @p ret; bar.red.or.pred q, 0, p;"},
    {"an operation on part of a warp",
     "setp.lt.u32 p, t, 9; @p ret; bar.warp.sync t; movmatrix.sync.aligned.m8n8.trans.b16 r, t;",
     "setp.lt.u32 p, t, 9; @p ret; bar.warp.sync -1; movmatrix.sync.aligned.m8n8.trans.b16 r, t;"},
    {"without a mask", "shfl.down.b32 r, t, 1, 31;", "shfl.sync.down.b32 r, t, 1, 31, -1;"},
    {"no room", ".shared .b8 all[49152]; st.shared.u32 [all], t;",
     ".shared .b8 most[49000]; st.shared.u32 [most], t;"},
};

TEST(PtxRefusal, AppliesToOneTwinOnly) {
  for (const Rule& rule : kRules) {
    EXPECT_THAT(manifestFor(rule.refused, kDeclarations).refusal, HasSubstr(rule.reason))
        << rule.refused;
    EXPECT_EQ(manifestFor(rule.accepted, kDeclarations).refusal, "") << rule.accepted;
  }
}

TEST(PtxRefusal, SparesTheOtherKernelsOfTheModule) {
  const CompileResult result =
      compilePtx(moduleWith("st.global.u32 [a], t;", ".entry odd() { frobnicate; }"));
  ASSERT_EQ(result.kernels.size(), 2U);
  EXPECT_THAT(result.kernels[0].refusal, HasSubstr("frobnicate"));
  EXPECT_EQ(result.kernels[1].refusal, "");
  EXPECT_THAT(result.code, HasSubstr(".entry k("));
  EXPECT_THAT(result.code, Not(HasSubstr("odd")));
}

TEST(PtxLocation, IsTheRefusedInstructionOrTheFirstWrite) {
  const std::string file = ".file 1 \"main.cu\"";
  const std::string code =
      ".loc 1 7 1\n ld.global.u32 r, [b]; .loc 1 8 1\n st.global.u32 [a], r; .loc 1 9 1\n";
  EXPECT_EQ(manifestFor(code, file).location, "main.cu:8");
  EXPECT_EQ(manifestFor(code + "mov.u32 r, %clock;", file).location, "main.cu:9");
  EXPECT_EQ(manifestFor("st.global.u32 [a], t;").location, "");
  EXPECT_THAT(compilePtx(moduleWith(code, file)).code,
              testing::AllOf(HasSubstr(file), HasSubstr(".loc 1 8 1")));
}

TEST(PtxInlining, FusesNoProductWithASumBeyondTheCall) {
  const auto codeFor = [](const std::string& more) {
    return compilePtx(
               moduleWith("{ .param .b32 out; call (out), square; ld.param.f32 r, [out]; } add.f32 "
                          "r, r, t; st.global.f32 [a], r;",
                          ".func (.param .b32 out) square() { .reg .b32 v; mul.f32 v, v, v;" +
                              more + "st.param.f32 [out], v; }"))
        .code;
  };
  EXPECT_THAT(codeFor(""), HasSubstr("mul.rn.f32"));
  EXPECT_THAT(codeFor("add.f32 v, v, v;"), HasSubstr("mul.f32"));
}

TEST(PtxProduct, StaysOnItsSumsSideOfAWrite) {
  const std::string code =
      compilePtx(
          moduleWith(
              "mul.f32 r, t, t; st.global.u32 [a+64], t; add.f32 r, r, t; st.global.f32 [b], r;"))
          .code;
  EXPECT_THAT(code, testing::ContainsRegex("mul.f32 [^;]*;[ \n]*add.f32"));
}

// Parking and roll calls cost time, so they must be there only where a thread may have returned.
TEST(PtxEarlyReturn, ChangesOnlyTheWaitsThatCanFollowIt) {
  const auto codeFor = [](const std::string& code) {
    return compilePtx(moduleWith("setp.lt.u32 p, t, 9;" + code)).code;
  };
  EXPECT_THAT(codeFor("@p ret; bar.sync 0;"), HasSubstr("barrier.red"));
  EXPECT_THAT(codeFor("bar.sync 0; @p ret; st.global.u32 [a], t;"), Not(HasSubstr("barrier.red")));
  EXPECT_THAT(codeFor("@p ret; shfl.sync.up.b32 r, t, 1, 0, -1;"), HasSubstr("match.any"));
  EXPECT_THAT(codeFor("shfl.sync.up.b32 r, t, 1, 0, -1; @p ret; st.global.u32 [a], r;"),
              Not(HasSubstr("match.any")));
  EXPECT_THAT(codeFor("@p shfl.sync.up.b32 r, t, 1, 0, 511; bar.sync 0;"),
              Not(HasSubstr("match.any")));
}

}  // namespace
}  // namespace twofold
