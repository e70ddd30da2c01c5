// Healthy OpenCL programs that wait, race or share memory must do under Twofold what they do
// without it. Each client checks its own results.
#include "intercept/protected_run.h"

namespace twofold::test {
namespace {

class HealthyProgram : public testing::TestWithParam<const char*> {};

TEST_P(HealthyProgram, FinishesWithoutAnAlarm) {
  for (const char* scheme : {"diverse", "diverse-full"}) {
    const ProtectedRun result = runProtected({"--scheme", scheme}, client({GetParam()}));
    if (result.programStatus == kSkipped) GTEST_SKIP() << result.output;
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.faults, testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Scenarios, HealthyProgram,
                         testing::Values("OvertakeHeldLaunch", "ReadPastHeldLaunch", "BenignRace",
                                         "SvmUnderBuffer", "SvmUnderBufferLinked"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace twofold::test
