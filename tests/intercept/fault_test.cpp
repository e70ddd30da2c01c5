// A planted fault must stop the program before it can see the data, whichever way it looks.
#include "intercept/protected_run.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t kFaultyGroup = 5;
const Strings kPlantFault{"--fault", "kernel=advance,launch=2,group=5", "--on-mismatch", "stop"};

void expectStoppedAndNamed(const ProtectedRun& result, bool hasUnits = true) {
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.output, "started\n");
  EXPECT_EQ(result.verdict, "fault");
  EXPECT_THAT(result.errors, HasSubstr("mismatch in kernel advance, launch 2, group"));
  ASSERT_EQ(result.faults.size(), 1U);
  const ListedFault& fault = result.faults.front();
  EXPECT_EQ(fault.kind, "mismatch");
  EXPECT_EQ(fault.kernel, "advance");
  EXPECT_EQ(fault.launch, 2U);
  EXPECT_THAT(fault.groups, ElementsAre(testing::Le(kFaultyGroup), testing::Ge(kFaultyGroup)));
  if (!hasUnits) return;
  EXPECT_THAT(fault.units, areDisjoint());
  EXPECT_THAT(result.errors, testing::ContainsRegex("replica 0 on unit.*replica 1 on unit"));
}

class Observer : public testing::TestWithParam<const char*> {};

TEST_P(Observer, SeesACleanResult) {
  const ProtectedRun result = runProtected({}, client({"Observe", GetParam()}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "started\nobserved\n");
  EXPECT_THAT(result.kernels, testing::Contains(listed("advance", 2)));
}

TEST_P(Observer, IsStoppedBeforeAFaultyOne) {
  expectStoppedAndNamed(runProtected(kPlantFault, client({"Observe", GetParam()})));
}

TEST_P(Observer, IsStoppedWithoutLayers) {
  expectStoppedAndNamed(
      runProtected(kPlantFault, without("OPENCL_LAYERS") + client({"Observe", GetParam()})));
}

TEST_P(Observer, SeesARecoveredResult) {
  const ProtectedRun result =
      runProtected({"--fault", kPlantFault[1]}, client({"Observe", GetParam()}));
  if (GetParam() == std::string("ReadBehindUserEvent")) {
    EXPECT_THAT(result.errors, HasSubstr("no copy is kept while a user event is open"));
    return expectStoppedAndNamed(result);
  }
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "started\nobserved\n");
  EXPECT_THAT(result.errors, HasSubstr("recovered by running the launch again"));
}

INSTANTIATE_TEST_SUITE_P(Ways, Observer,
                         testing::Values("BlockingRead", "NonBlockingRead", "Map", "Finish", "Wait",
                                         "WaitOnAnotherQueue", "StatusPoll", "ProfilePoll",
                                         "Callback", "Copy", "UnprotectedKernel",
                                         "ReadBehindUserEvent"),
                         [](const auto& test) { return test.param; });

const Strings kReader = client({"Observe", "BlockingRead"});

TEST(Fault, IsFoundUnderDiverseFull) {
  expectStoppedAndNamed(runProtected(kPlantFault + Strings{"--scheme", "diverse-full"}, kReader));
}

TEST(Fault, IsFoundUnderSelfPlacement) {
  expectStoppedAndNamed(runProtected(kPlantFault + Strings{"--placement", "self"}, kReader));
}

TEST(Fault, IsFoundUnderTwice) {
  expectStoppedAndNamed(runProtected(kPlantFault + Strings{"--scheme", "twice"}, kReader),
                        /*hasUnits=*/false);
}

TEST(Fault, InAWriteToAnImageIsRecovered) {
  for (const std::string replica : {"0", "1"}) {
    const ProtectedRun result =
        runProtected({"--fault", "kernel=writeImage,replica=" + replica}, client({"Images"}));
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(result.verdict, "recovered");
  }
}

TEST(Fault, IsFoundInEitherReplica) {
  for (const std::string replica : {"0", "1"}) {
    expectStoppedAndNamed(runProtected(
        {"--fault", kPlantFault[1] + ",replica=" + replica, "--on-mismatch", "stop"}, kReader));
  }
}

TEST(Fault, FailsTheRunWhenAParentIgnoresTheStatus) {
  const ProtectedRun result =
      runProtected(kPlantFault, Strings{"sh", "-c", R"("$@"; exit 0)", "sh"} + kReader);
  expectStoppedAndNamed(result);
  EXPECT_EQ(result.programStatus, 0);
}

TEST(Fault, ThatIsLetPassStillFailsTheRunAndIsLogged) {
  const TemporaryDirectory directory;
  const std::string log = directory.path() / "events.jsonl";
  const ProtectedRun result = runProtected(
      {"--fault", kPlantFault[1] + ",replica=1", "--on-mismatch", "continue", "--log", log},
      kReader);
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "started\nobserved\n");
  EXPECT_THAT(readFile(log), HasSubstr("the program went on"));
}

TEST(Fault, CorruptsTheResultWithoutAScheme) {
  const ProtectedRun result = runProtected(
      {"--scheme", "none", "--fault", "kernel=advance,launch=2,replica=0"}, client({"InPlace"}));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("expected the host's results"));
  EXPECT_THAT(result.errors, HasSubstr("planted and NOT detected"));
}

TEST(Fault, ThatMatchesNoLaunchIsReportedAsNotPlanted) {
  const ProtectedRun result = runProtected({"--fault", "kernel=advance,launch=9"}, kReader);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.errors, HasSubstr("the fault was NOT planted"));
}

}  // namespace
}  // namespace twofold::test
