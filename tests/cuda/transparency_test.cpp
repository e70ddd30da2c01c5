// Healthy programs that wait, race or trap must do under Twofold what they do without it. Most
// need the fake driver, which can hold a stream back.
#include <filesystem>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

// With an odd number of resident blocks, the replicas interleave theirs differently.
const EnvironmentChanges kEnvironment{{"FAKE_CUDA_RESIDENT_BLOCKS", "7"},
                                      {"FAKE_CUDA_PTXAS", std::nullopt},
                                      {"FAKE_CUDA_BACKGROUND", "spinUntilSet"}};

Strings cudaClient(const Strings& arguments) {
  return Strings{installedFile("tests/cuda_client")} + arguments;
}

/// The client checks its own results. The unprotected run shows that it asks for nothing unfair.
ProtectedRun expectAsUnprotected(const Strings& arguments, const Strings& options = {}) {
  const SubprocessResult plain =
      run({.command = cudaClient(arguments), .environment = kEnvironment, .timeout = kPatience});
  EXPECT_EQ(plain.status, 0) << plain.errors;
  ProtectedRun result = runProtected(options, cudaClient(arguments), kEnvironment);
  EXPECT_EQ(result.programStatus, 0) << result.errors;
  EXPECT_EQ(result.output, plain.output);
  EXPECT_THAT(result.faults, testing::IsEmpty());
  return result;
}

constexpr auto kNameOfWay = [](const auto& test) { return test.param; };

class WaitingCall : public testing::TestWithParam<const char*> {};

TEST_P(WaitingCall, HoldsUpNoThreadOnTheSameDevice) {
  expectAsUnprotected({"WaitBesideAnotherThread", GetParam(), "0"});
}

TEST_P(WaitingCall, HoldsUpNoThreadOnAnotherDevice) {
  expectAsUnprotected({"WaitBesideAnotherThread", GetParam(), "1"});
}

INSTANTIATE_TEST_SUITE_P(Ways, WaitingCall,
                         testing::Values("Free", "FreeAsync", "BlockingCopy", "StreamDestroy",
                                         "StreamSynchronize", "EventSynchronize",
                                         "ContextSynchronize", "HostFunction", "ModuleUnload"),
                         kNameOfWay);

// These kernels give up in the end, so they also run on a GPU.
class WaitingKernel : public testing::Test {
 protected:
  void SetUp() override {
    const SubprocessResult probe = run({{installedFile("tests/cuda_client_dlopen"), "InPlace"}});
    if (probe.status == kSkipped) GTEST_SKIP() << probe.output;
  }
};

TEST_F(WaitingKernel, IsGivenUpOnSoThatAnotherStreamCanReleaseIt) {
  for (const char* waiter : {"spinUntilSetInBlock", "spinUntilSetToTake", "spinUntilSetByFence"}) {
    EXPECT_THAT(expectAsUnprotected({"ReleasedByAnotherStream", waiter}).kernels,
                testing::Contains(listed(waiter, 1, "did not end within a second")));
  }
}

TEST_F(WaitingKernel, IsNotWaitedForByLoadingTheCodeOfAnother) {
  const auto kernels = expectAsUnprotected({"FirstLaunchBesideASpin"}).kernels;
  EXPECT_THAT(kernels, testing::Contains(listed("advance", 1, "waiting for over a second")));
  EXPECT_THAT(kernels, testing::Contains(listed("advance", 1)));
}

TEST(Race, ThatChangesWhatEachLaunchLeavesIsToldFromAFault) {
  const ProtectedRun result = expectAsUnprotected({"RacingNeighbours"});
  EXPECT_EQ(result.verdict, "checked");
  EXPECT_THAT(result.errors, testing::HasSubstr("kernel spreadLabels has a race"));
}

TEST(Race, ExcusesNoUnitThatKeepsErring) {
  const ProtectedRun result = runProtected({"--fault", "kernel=spreadLabels,launch=all,unit=2"},
                                           cudaClient({"RacingNeighbours"}), kEnvironment);
  EXPECT_EQ(result.status, 86) << result.errors;
}

TEST(Compilation, HoldsUpNoOtherThread) {
  const TemporaryDirectory folder;
  const std::filesystem::path compiler = folder.path() / "compiler";
  replaceFile(compiler, R"sh(#!/bin/sh
    folder=$(dirname "$0")
    while [ -e "$folder/hold" ]; do : > "$folder/held"; sleep 0.01; done
    exec "$REAL_COMPILER" "$@")sh");
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  const ProtectedRun result =
      runProtected({}, cudaClient({"CompileBesideAnotherThread", folder.path()}),
                   {{"FAKE_CUDA_PTXAS", std::nullopt},
                    {"TWOFOLD_CACHE_DIR", folder.path() / "cache"},
                    {"TWOFOLD_COMPILER", compiler},
                    {"REAL_COMPILER", installedFile("bin/twofold-compile")}});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels,
              testing::UnorderedElementsAre(listed("advance", 2), listed("rotateVectors", 1)));
}

TEST(LimitOnFileSizes, DoesNotEndTheProgram) {
  const TemporaryDirectory cache;
  EnvironmentChanges environment = kEnvironment;
  environment["TWOFOLD_CACHE_DIR"] = cache.path();
  for (const char* blocks : {"4", "2048"}) {
    const Strings limited{"sh", "-c", R"(ulimit -f "$0"; exec "$@")", blocks};
    const ProtectedRun result = runProtected({}, limited + cudaClient({"InPlace"}), environment);
    EXPECT_EQ(result.programStatus, 0) << result.errors;
  }
}

class HeldStream : public testing::TestWithParam<const char*> {};

TEST_P(HeldStream, TakesWorkBeforeTheHostReleasesIt) {
  expectAsUnprotected({"WorkBehindAWait", GetParam()});
}

INSTANTIATE_TEST_SUITE_P(Ways, HeldStream,
                         testing::Values("Launch", "ManyLaunches", "CopyToHost", "CopyOnDevice",
                                         "HostFunction", "FreeAsync", "Query",
                                         "CopyOnAnotherStream", "OtherDataOnAnotherStream",
                                         "UnprotectedKernel"),
                         kNameOfWay);

TEST(SpinOnDeviceMemory, IsReleasedFromAnotherStream) {
  for (const char* place : {"Behind", "Beside"}) expectAsUnprotected({"WorkBesideASpin", place});
}

class Capture : public testing::TestWithParam<const char*> {};

TEST_P(Capture, SurvivesAnotherThreadsCall) {
  expectAsUnprotected({"CallDuringCapture", GetParam()});
}

INSTANTIATE_TEST_SUITE_P(Ways, Capture,
                         testing::Values("Free", "FreeAsync", "Allocate", "StreamDestroy",
                                         "ModuleUnload", "Launch"),
                         kNameOfWay);

// Verdicts are collected in batches, so the trap is tried on both sides of a batch's end.
TEST(Trap, ReachesTheProgramAsTheDriversError) {
  for (const char* launch : {"1", "2", "256", "1023", "1024", "1025"}) {
    SCOPED_TRACE(launch);
    expectAsUnprotected({"Trap", launch});
  }
}

TEST(Race, ThatWritesOneValueRaisesNoAlarm) {
  for (const char* scheme : {"diverse", "diverse-full"}) {
    const ProtectedRun result = expectAsUnprotected({"BenignRace"}, {"--scheme", scheme});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.kernels, testing::Contains(listed("markReached", 3)));
  }
}

}  // namespace
}  // namespace twofold::test
