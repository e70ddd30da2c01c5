// Once a mismatch is known, nothing that goes wrong may leave an OpenCL program with wrong data.
#include "failing_calls/sweep.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

Recovery recovery(const std::string& name, const Strings& options) {
  const std::string layer = installedFile("tests/libfailing-opencl-layer.so");
  return {name,
          options,
          client({"FailingDriver", layer}),
          {{"OPENCL_LAYERS", layer}},
          {"not status -5"}};
}

class FailingDriver : public testing::TestWithParam<Recovery> {};

TEST_P(FailingDriver, AtSomeCalls) { expectToFailClosed(GetParam(), 5); }
TEST_P(FailingDriver, AtEveryCall) { expectToFailClosed(GetParam(), kEveryCall); }

INSTANTIATE_TEST_SUITE_P(
    Recoveries, FailingDriver,
    testing::Values(
        recovery("Transient", {"--fault", "kernel=add,launch=2,replica=0"}),
        recovery("SelfPlaced", {"--fault", "kernel=add,launch=2,replica=0", "--placement", "self"}),
        recovery("ComparedBuffers",
                 {"--fault", "kernel=add,launch=2,replica=0", "--scheme", "diverse-full"}),
        recovery("Rewound", {"--fault", "kernel=advance,launch=2,replica=0"}),
        recovery("InPlace", {"--fault", "kernel=advance,launch=2,replica=0", "--checkpoint"})),
    testing::PrintToStringParamName());

class HiddenBuffers : public testing::TestWithParam<const char*> {};

// The client checks its own results.
TEST_P(HiddenBuffers, DoNotHinderARecovery) {
  for (const char* scheme : {"diverse", "diverse-full"}) {
    for (const std::string kernel : {"add", "advance"}) {
      const ProtectedRun result = runProtected(
          {"--scheme", scheme, "--checkpoint", "--fault", "kernel=" + kernel + ",replica=0"},
          client({"HiddenBuffers", GetParam()}));
      EXPECT_EQ(result.status, 0) << result.errors;
      EXPECT_EQ(result.verdict, "recovered") << scheme << " " << kernel;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Restrictions, HiddenBuffers,
                         testing::Values("NoAccess", "WriteOnly", "ReadOnly"),
                         [](const auto& test) { return test.param; });

// The flip may also reach both replicas at the same group, where no comparison can see it.
TEST(DamagedInput, IsNeverRecoveredToAWrongResult) {
  constexpr int kMostAttempts = 20;
  int detected = 0;
  for (int attempt = 0; attempt < kMostAttempts && detected < 3; ++attempt) {
    const ProtectedRun result = runProtected({}, client({"InputFlipsDuringLaunch"}));
    if (result.faults.empty()) continue;
    ++detected;
    EXPECT_EQ(result.output, result.status == 86 ? "" : "right\n") << result.errors;
  }
  if (detected == 0)
    GTEST_SKIP() << "on this device the host cannot reach a running kernel's input";
}

}  // namespace
}  // namespace twofold::test
