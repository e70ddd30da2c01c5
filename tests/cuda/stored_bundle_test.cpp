// A bundle of each format must keep working in every later release. Never freeze these again: if
// the test fails, the change broke what users have deployed.
#include <gtest/gtest.h>
#include <twofold/session.h>

namespace twofold {
namespace {

constexpr const char* kPtx = R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry count(.param .u64 out) {
  .reg .b32 %r<4>;
  .reg .b64 %d<3>;
  ld.param.u64 %d0, [out];
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  mad.wide.u32 %d1, %r3, 4, %d0;
  cvta.to.global.u64 %d2, %d1;
  st.global.u32 [%d2], %r3;
  ret;
}
)";

TEST(StoredBundle, OfFormat1RecoversFromAFault) {
  std::vector<uint32_t> values(512);
  Session session({.fault = "replica=0,group=5,bit=9", .bundle = BUNDLES "/format-1"}, "CUDA");
  const Buffer out = session.createBuffer(values.size() * sizeof(uint32_t));
  session.launch(session.createKernel(kPtx, "count"), {.global = {values.size()}, .local = {32}},
                 {out});
  session.read(out, std::as_writable_bytes(std::span(values)));
  for (uint32_t index = 0; index < values.size(); ++index) ASSERT_EQ(values[index], index);
  const RunRecord record = session.record();
  EXPECT_EQ(record.protectedLaunches, 1);
  ASSERT_EQ(record.faults.size(), 1);
  EXPECT_TRUE(record.faults[0].recovered);
}

}  // namespace
}  // namespace twofold
