// A bundle of each format must keep working in every later release. Never freeze this one again:
// its keys hold the driver's macros as the first release chose them.
#include <numeric>

#include <gtest/gtest.h>
#include <twofold/session.h>

#include "device/devices.h"
#include "own_cache.h"

namespace twofold {
namespace {

constexpr const char* kSource = R"(
kernel void count(global uint* out) {
#if defined(__SSE2__) && __OPENCL_VERSION__ >= 120 && !defined(__SPIRV__) && _GIVEN
  out[get_global_id(0)] = get_global_id(0) + CHAR_BIT;
#endif
}
)";

TEST(StoredOpenClBundle, OfFormat1RunsWithoutACompiler) {
  try {
    const DeviceInfo device = openDevice("")->info();
    if (!device.driver.starts_with("OpenCL 3.0 PoCL 3.1") || device.units < 2 ||
        device.target.architecture != Architecture::X86)
      GTEST_SKIP() << "its keys hold the extensions of PoCL 3.1 on x86, and it needs two cores";
  } catch (const UsageError& error) {
    GTEST_SKIP() << error.what();
  }
  const test::OwnCache cache;
  setenv("TWOFOLD_COMPILER", "/missing", 1);
  std::vector<uint32_t> values(512);
  Session session({.bundle = BUNDLES "/format-1"});
  const Buffer out = session.createBuffer(values.size() * sizeof(uint32_t));
  EXPECT_NO_THROW(session.launch(session.createKernel(kSource, "count", "-D_GIVEN -cl-mad-enable"),
                                 {.global = {values.size()}, .local = {32}}, {out}));
  session.read(out, std::as_writable_bytes(std::span(values)));
  unsetenv("TWOFOLD_COMPILER");
  std::vector<uint32_t> expected(values.size());
  std::iota(expected.begin(), expected.end(), 8);
  EXPECT_EQ(values, expected);
  EXPECT_EQ(session.record().protectedLaunches, 1);
}

TEST(FrozenOpenClBundle, HoldsEveryRoundOfQuestions) {
  try {
    if (openDevice("")->info().units < 2) GTEST_SKIP() << "the device has one compute unit";
  } catch (const UsageError& error) {
    GTEST_SKIP() << error.what();
  }
  const TemporaryDirectory bundle;
  const auto protectedLaunches = [&](bool freeze) {
    const test::OwnCache cache;
    Session session({.bundle = bundle.path(), .freeze = freeze});
    session.launch(session.createKernel(kSource, "count", "-D_GIVEN"), {{64}, {32}},
                   {session.createBuffer(256)});
    session.finish();
    return session.record().protectedLaunches;
  };
  EXPECT_EQ(protectedLaunches(true), 1);
  setenv("TWOFOLD_COMPILER", "/missing", 1);
  EXPECT_NO_THROW(EXPECT_EQ(protectedLaunches(false), 1));
  unsetenv("TWOFOLD_COMPILER");
}

}  // namespace
}  // namespace twofold
