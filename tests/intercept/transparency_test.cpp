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
                         testing::Values("KernelReleasedByAnotherQueue", "OvertakeHeldLaunch",
                                         "ReadPastHeldLaunch", "BehindNativeKernel",
                                         "BehindNativeKernelOutOfOrder", "AwaitDestructor",
                                         "CallbackAwaitsAnother", "BenignRace", "SvmUnderBuffer",
                                         "SvmUnderBufferLinked"),
                         [](const auto& test) { return test.param; });

TEST(Callbacks, HaveEndedAfterAWaitIfTheyHaveWithoutTwofold) {
  const Strings command = client({"ShowSlowCallbacks"});
  const std::string expected = run({command}).output;
  if (expected != "ended\nended\nended\n") GTEST_SKIP() << "the driver does not wait for them";
  EXPECT_EQ(runProtected({}, command).output, expected);
}

TEST(Callbacks, OfAnotherQueueHoldUpNoWait) {
  const ProtectedRun result = runProtected({}, client({"FinishBesideBlockedCallback"}));
  EXPECT_EQ(result.status, 0) << result.errors;
}

TEST(BuildFlags, FromTheDriversEnvironmentApply) {
  const EnvironmentChanges flags{
      {"POCL_EXTRA_BUILD_FLAGS", "-DTILE=8 -cl-single-precision-constant"}};
  const Strings command = client({"ShowBuildFlags"});
  const std::string expected = run({command, flags}).output;
  if (expected == runProtected({}, command).output) GTEST_SKIP() << "the driver is not PoCL";
  const ProtectedRun result = runProtected({"--require-all"}, command, flags);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, expected);
}

}  // namespace
}  // namespace twofold::test
