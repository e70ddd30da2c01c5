// The unchanged route, on kernels whose PTX is withheld from Twofold. It runs on whichever driver
// the environment offers, but for the tests that say otherwise.
#include "cuda/machine_code_fixture.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class MachineCode : public MachineCodeFixture {
 protected:
  static ProtectedRun protect(const Strings& options, const Strings& scenario,
                              const EnvironmentChanges& environment = {}) {
    return runProtected(options, commandFor(scenario), withMachineCode(environment));
  }
};

using MachineCodeOnTheFakeDriver = MachineCode;

testing::Matcher<ListedKernel> onRoute(const std::string& route, const std::string& name,
                                       uint64_t launches) {
  return AllOf(listed(name, launches), Field("route", &ListedKernel::route, route),
               Field("units", &ListedKernel::units, areDisjoint()));
}

struct Scenario {
  std::string name;
  /// A part of each reason for which launches run once.
  Strings reasons;
  /// It prints nothing else.
  std::string output;
  bool isFrameworks = false;
};

void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }

class AnyProgram : public MachineCode,
                   public testing::WithParamInterface<std::tuple<Scenario, bool>> {};

// The client checks its own results.
TEST_P(AnyProgram, GetsItsResultsWithoutAnAlarm) {
  const auto& [scenario, isPerThread] = GetParam();
  EnvironmentChanges environment{{"FAKE_CUDA_BACKGROUND", "awaitFlag"}};
  if (isPerThread) environment.insert({{"CLIENT_PROC_ADDRESS", "1"}, {"CLIENT_PER_THREAD", "1"}});
  const ProtectedRun result =
      runProtected({"--allow-unchecked"},
                   (scenario.isFrameworks ? frameworksCommandFor : commandFor)({scenario.name}),
                   withMachineCode(environment));
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, scenario.output);
  std::set<std::string> reasons;
  for (const ListedKernel& kernel : result.kernels) {
    if (!kernel.reason.empty()) reasons.insert(kernel.reason);
    if (kernel.reason.empty()) EXPECT_THAT(kernel.units, areDisjoint()) << kernel.name;
  }
  std::vector<testing::Matcher<std::string>> expected;
  for (const std::string& reason : scenario.reasons) expected.push_back(HasSubstr(reason));
  EXPECT_THAT(reasons, testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(result.kernels, testing::Not(IsEmpty()));
}

const std::vector<Scenario> kScenarios{
    {"InPlace"},
    {"ManyLaunches"},
    {"Dimensions"},
    {"PackedArguments"},
    {"LaunchEx"},
    {"Cluster"},
    {"Cooperative"},
    {"CooperativeAttribute"},
    {"VectorsAndBytes"},
    {"DynamicSharedMemory"},
    {"UnusedAtomicResult"},
    {"OverwrittenByKernel"},
    {"AliasedArguments"},
    {"PointersInStruct"},
    {"PointersInMemory", {"cannot be moved"}},
    {"PointersInMemory", {}, "", true},
    {"InteriorPointers"},
    {"Pool"},
    {"ReusedAddresses"},
    {"AsyncAllocation"},
    {"AddressQueries"},
    {"WritesCopiesAndFills"},
    {"PitchedMemory"},
    {"PinnedCopies"},
    {"OwnMapping"},
    {"Library"},
    {"SeveralStreams"},
    {"LegacyStream"},
    {"DestroyedStream"},
    {"Threads"},
    {"TimedEvents"},
    {"SeveralDevices"},
    {"ResetContext"},
    {"CapturedGraph"},
    {"BuiltGraph"},
    {"UpdatedGraph"},
    {"DisabledNode"},
    {"GraphWithHostNode"},
    {"ExitWithoutWaiting"},
    {"GrowingMapping"},
    {"AllocatingGraph"},
    {"AddressAsData", {"depend on the addresses"}},
    {"WaitsForLaterCommand"},
    {"BranchingGraph", {}, "right\n"},
    {"CopyBehindHold", {}, "right\n"},
    {"PrintfAndAssert", {"must not happen twice"}, "item 70 holds 41, or 41.0\n"},
    {"Variables", {"__device__ variable"}},
    {"MappedMemory", {"mapped host memory"}},
    {"MappedMemoryBehindPointer", {"lead to the host's memory"}, "", true},
    {"HostAddressCopied", {"lead to the host's memory"}, "", true},
    {"HostAddressInRows", {"lead to the host's memory"}, "", true},
    {"SeveralContexts", {"without its PTX"}},
    {"SharedWithProcess", {"shared with another process", "imported"}},
    {"Collective", {"collective"}, "sent\nsent\n"}};

INSTANTIATE_TEST_SUITE_P(Scenarios, AnyProgram,
                         testing::Combine(testing::ValuesIn(kScenarios), testing::Bool()),
                         [](const auto& test) {
                           const Scenario& scenario = std::get<Scenario>(test.param);
                           return scenario.name + (scenario.isFrameworks ? "_InFramework" : "") +
                                  (std::get<bool>(test.param) ? "_PerThread" : "");
                         });

using Hiding = std::tuple<const char*, const char*>;
class HiddenAddress : public MachineCode, public testing::WithParamInterface<Hiding> {};

// The kernel gets the address only after any trials, so only its code can give it away.
TEST_P(HiddenAddress, DoesNotLeadTheShadowToTheProgramsData) {
  const auto [way, memory] = GetParam();
  const ProtectedRun result = protect({"--allow-unchecked"}, {"HiddenAddress", way, memory});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels, Contains(Field(&ListedKernel::reason, HasSubstr("cannot be moved"))));
}

INSTANTIATE_TEST_SUITE_P(Ways, HiddenAddress,
                         testing::Combine(testing::Values("Lone", "Unaligned", "Halves", "Fills",
                                                          "WriteValue", "ByKernel", "InGraph",
                                                          "UnalignedParameter", "TaggedParameter"),
                                          testing::Values("Device", "Host")),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param)) + std::get<1>(test.param);
                         });

class HiddenState : public MachineCode, public testing::WithParamInterface<Strings> {};

TEST_P(HiddenState, LeavesTheResultsRightWithoutAnAlarm) {
  const ProtectedRun result = protect({"--allow-unchecked"}, GetParam());
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
}

INSTANTIATE_TEST_SUITE_P(
    Ways, HiddenState,
    testing::Values(Strings{"ByteVariable"}, Strings{"AddressInConstant", "Copy"},
                    Strings{"AddressInConstant", "Fills"}, Strings{"AddressInConstant", "Graph"},
                    Strings{"RegisteredLater"}, Strings{"DistanceAsParameter", "Device"},
                    Strings{"DistanceAsParameter", "Host"}, Strings{"PiecesOfAddresses"},
                    Strings{"HiddenAddress", "BeforeMapping", "Mapping"},
                    Strings{"LateEncodedAddress", "Device"}, Strings{"LateEncodedAddress", "Host"},
                    Strings{"LateEncodedAddress", "Device", "3072"}),
    [](const auto& test) { return test.param.front() + std::to_string(test.index); });

// So no replay could put anything right.
const Strings kNoRoomForCheckpoint{"--mirror-limit", "1M", "--allow-unchecked"};
const EnvironmentChanges kLittlePinned{{"FAKE_CUDA_LARGEST_PINNED", "2000000"},
                                       {"FAKE_CUDA_SHUFFLE", "1"}};

TEST_F(MachineCodeOnTheFakeDriver, ALateEncodedAddressNeedsNoCheckpoint) {
  const ProtectedRun result =
      protect(kNoRoomForCheckpoint, {"LateEncodedAddress", "Device"}, kLittlePinned);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
}

TEST_F(MachineCode, ATrialUndoesWhatAShadowWroteThroughAnIndexIntoAnotherAllocation) {
  const ProtectedRun result = protect({"--allow-unchecked"}, {"DistanceInMemory"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("advanceAtLoadedDistance", 3, "cannot be moved")));
}

TEST_F(MachineCode, AVariableThatIsWrittenOnlyLateIsWrittenOnce) {
  for (const char* first : {"variable", "data"}) {
    const ProtectedRun result = protect({"--allow-unchecked"}, {"LateVariable", first});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(result.output, "8 26\n");
    EXPECT_THAT(result.kernels, ElementsAre(listed("addCount", 26, "__device__ variable")));
  }
}

TEST_F(MachineCode, ARewritableKernelReleasesBothReplicasOfOneThatWaitsForIt) {
  const ProtectedRun result =
      protect({"--require-all"}, {"WaitsForRewritable"}, {{"FAKE_CUDA_BACKGROUND", "awaitFlag"}});
  EXPECT_EQ(result.status, 0) << result.errors;
}

TEST_F(MachineCode, BlocksThatWaitForEachOtherRunOnceIfTheyNeedTheWholeDevice) {
  const ProtectedRun result = protect({}, {"BlocksThatMeet"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, UnorderedElementsAre(onRoute("unchanged", "meet", 2),
                                                   listed("meet", 2, "wait for each other")));
}

TEST_F(MachineCode, IsProtectedWholeByDefault) {
  const ProtectedRun result = protect({"--require-all"}, {"Chain", "40"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels, ElementsAre(onRoute("unchanged", "combine", 40)));
}

TEST_F(MachineCode, MixesWithRewrittenKernels) {
  const ProtectedRun result = protect({"--require-all"}, {"MixedRoutes", "3"});
  EXPECT_EQ(result.output, "right\n") << result.errors;
  EXPECT_THAT(result.kernels, UnorderedElementsAre(onRoute("rewritten", "advance", 4),
                                                   onRoute("unchanged", "combine", 3)));
}

TEST_F(MachineCode, TakesRewritableKernelsAlongOnceTheyHaveAlternatedOften) {
  const ProtectedRun result = protect({"--require-all"}, {"MixedRoutes", "100"});
  EXPECT_EQ(result.output, "right\n") << result.errors;
  EXPECT_THAT(result.kernels, UnorderedElementsAre(onRoute("rewritten", "advance", 65),
                                                   onRoute("unchanged", "advance", 36),
                                                   onRoute("unchanged", "combine", 100)));
}

void expectStopped(const ProtectedRun& result, const std::string& output = "") {
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.output, output);
  EXPECT_EQ(result.faults.size(), 1U);
}

TEST_F(MachineCode, AFlipStopsTheProgramBeforeItSeesTheData) {
  for (const std::string replica : {"0", "1"}) {
    const ProtectedRun result = protect({"--fault", "launch=7,replica=" + replica}, {"Chain", "9"});
    expectStopped(result);
    EXPECT_THAT(result.errors, HasSubstr("from launch 1 (combine) to launch 9 (combine)"));
    EXPECT_THAT(result.errors, HasSubstr("the fault was transient"));
  }
}

TEST_F(MachineCode, AFlipGetsThroughOnlyIfTheUserSaysSo) {
  const ProtectedRun result =
      protect({"--fault", "launch=2,replica=0", "--on-mismatch", "continue"}, {"Chain", "3"});
  EXPECT_EQ(result.output, "wrong\n");
  EXPECT_EQ(result.status, 86);
}

TEST_F(MachineCode, AFlipIsRecoveredFromACheckpoint) {
  for (const Strings& scenario :
       {Strings{"Chain", "9"}, {"MixedRoutes", "9"}, {"BranchingGraph"}}) {
    const ProtectedRun result =
        protect({"--checkpoint", "--fault", "kernel=combine,launch=7,replica=0"}, scenario);
    EXPECT_EQ(result.output, "right\n") << result.errors;
    EXPECT_EQ(result.verdict, "recovered");
  }
}

TEST_F(MachineCode, AFlipDoesNotReachBothReplicasThroughARewrittenKernel) {
  expectStopped(protect({"--fault", "kernel=combine,launch=2,replica=0"}, {"MixedRoutes", "2"}));
}

TEST_F(MachineCode, AFlipIsNotSentByACollective) {
  expectStopped(protect({"--fault", "kernel=combine,launch=1,replica=0"}, {"Collective"}));
}

TEST_F(MachineCode, AKernelThatOnlyWaitsIsListedButCountsAsNoWork) {
  const ProtectedRun result = protect({}, {"Tuning"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, Contains(Field(&ListedKernel::reason, HasSubstr("only waits"))));
  EXPECT_THAT(result.errors, HasSubstr("twofold: 100% of about"));
}

TEST_F(MachineCode, AFlipIsNotHandedToAnotherProcess) {
  expectStopped(protect({"--fault", "kernel=combine,launch=1,replica=0"}, {"SharedWithProcess"}));
}

TEST_F(MachineCode, AFlipIsStoppedBehindAStreamThatWaitsForTheProgram) {
  expectStopped(protect({"--fault", "replica=0"}, {"CopyBehindHold"}));
}

TEST_F(MachineCodeOnTheFakeDriver, ResultsThatAreUsedUncheckedAreNoPass) {
  const ProtectedRun result = runProtected(
      {"--require-all"}, frameworksCommandFor({"ResultsBehindHold"}), withMachineCode());
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.status, 87) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("results of unchanged kernels were used unchecked"));
}

class Observer : public MachineCode, public testing::WithParamInterface<const char*> {};

TEST_P(Observer, SeesNoFaultyData) {
  EXPECT_EQ(protect({}, {"Observe", GetParam()}).output, "started\nobserved\n");
  expectStopped(protect({"--fault", "kernel=advance,launch=2,replica=0"}, {"Observe", GetParam()}),
                "started\n");
}

INSTANTIATE_TEST_SUITE_P(Ways, Observer,
                         testing::Values("Copy", "UnifiedCopy", "PageableAsyncCopy",
                                         "PinnedAsyncCopy", "CopyOfACopy", "CopyOnAnotherStream"),
                         [](const auto& test) { return test.param; });

TEST_F(MachineCode, AUnitThatErrsOnARareOperandIsNamed) {
  for (const uint32_t unit : {2U, 5U}) {
    const ProtectedRun result = protect({}, {"RareOperand", std::to_string(unit), "20"});
    ASSERT_NO_FATAL_FAILURE(expectStopped(result));
    EXPECT_EQ(result.faults.at(0).kernel, "errOnUnit");
    EXPECT_THAT(result.faults.at(0).badUnits, ElementsAre(unit));
  }
}

TEST_F(MachineCode, ABadUnitIsLeftOutFromThenOn) {
  const TemporaryDirectory directory;
  const Strings quarantine{"--quarantine", directory.path() / "bad.json"};
  const Strings scenario{"RareOperand", "2", "0", "short"};
  const ProtectedRun first = protect(quarantine + Strings{"--checkpoint"}, scenario);
  EXPECT_EQ(first.output, "right\n") << first.errors;
  EXPECT_EQ(first.verdict, "recovered");
  const ProtectedRun later = protect(quarantine, scenario);
  EXPECT_EQ(later.verdict, "checked") << later.errors;
  EXPECT_THAT(later.kernels.at(0).units, Each(testing::Not(Contains(2U))));
}

TEST_F(MachineCode, APlantedPermanentFaultIsTracedToItsUnit) {
  const ProtectedRun result = protect({"--fault", "unit=3,launch=all"}, {"Chain", "2"});
  ASSERT_NO_FATAL_FAILURE(expectStopped(result));
  EXPECT_THAT(result.faults.at(0).badUnits, ElementsAre(3U));
}

const EnvironmentChanges kShuffled{{"FAKE_CUDA_SHUFFLE", "1"}};

TEST_F(MachineCode, ANondeterministicKernelRunsOnceAndIsListed) {
  const ProtectedRun result = protect({}, {"TurnsNondeterministic", "0"}, kShuffled);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels,
              UnorderedElementsAre(onRoute("unchanged", "combine", 10),
                                   listed("scatterAdd", 10, "vary from run to run")));
}

TEST_F(MachineCode, AKernelThatTurnsNondeterministicLateRaisesNoAlarm) {
  const ProtectedRun result = protect({}, {"TurnsNondeterministic", "1000"}, kShuffled);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels,
              UnorderedElementsAre(onRoute("unchanged", "combine", 1010),
                                   onRoute("unchanged", "scatterAdd", 1000),
                                   listed("scatterAdd", 10, "vary from run to run")));
}

void expectToRunOnceInTheEnd(const ProtectedRun& result) {
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels,
              Contains(Field(&ListedKernel::reason, HasSubstr("vary from run to run"))));
}

class LateNondeterminism : public MachineCode, public testing::WithParamInterface<Strings> {};

TEST_P(LateNondeterminism, RaisesNoAlarmWhereAReplayIsNeededOrImpossible) {
  EnvironmentChanges environment = kShuffled;
  environment.insert({"FAKE_CUDA_BACKGROUND", "awaitFlag"});
  const ProtectedRun result =
      protect({}, Strings{"TurnsNondeterministic", "100"} + GetParam(), environment);
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  expectToRunOnceInTheEnd(result);
}

INSTANTIATE_TEST_SUITE_P(Ways, LateNondeterminism,
                         testing::Values(Strings{"large"}, Strings{"held"}, Strings{"waiter"},
                                         Strings{"race"}, Strings{"race", "large"},
                                         Strings{"race", "held"}, Strings{"race", "beforeHold"},
                                         Strings{"race", "beforeMapping"},
                                         Strings{"race", "endedWaiter"}),
                         [](const auto& test) {
                           return test.param.back() + std::to_string(test.index);
                         });

TEST_F(MachineCodeOnTheFakeDriver, ARaceThatBeginsLateNeedsNoCheckpoint) {
  expectToRunOnceInTheEnd(
      protect(kNoRoomForCheckpoint, {"TurnsNondeterministic", "20", "race"}, kLittlePinned));
}

TEST_F(MachineCode, TrialsPayForACheckpointInALargeProgram) {
  const ProtectedRun result = protect({"--fault", "kernel=combine,launch=2000,replica=0"},
                                      {"TurnsNondeterministic", "2100", "race", "large"});
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  expectStopped(result);
  EXPECT_THAT(result.errors, HasSubstr("the fault was transient"));
}

TEST_F(MachineCode, AFaultIsNotExcusedByAKernelThatTurnsNondeterministicAtThatTime) {
  expectStopped(protect({"--fault", "kernel=combine,launch=21,replica=0"},
                        {"TurnsNondeterministic", "20", "race"}, kShuffled));
}

TEST_F(MachineCode, AFaultIsNotExcusedAsNondeterminism) {
  // In the kernel before it turns so, and beside it afterwards.
  for (const char* fault :
       {"kernel=scatterAdd,launch=3,replica=0", "kernel=combine,launch=9,replica=0"})
    expectStopped(protect({"--fault", fault}, {"TurnsNondeterministic", "5"}, kShuffled));
}

TEST_F(MachineCode, AGraphWithConditionalNodesRunsOnBothHalves) {
  const ProtectedRun result = protect({"--require-all"}, {"ConditionalGraph"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.kernels, ElementsAre(onRoute("unchanged", "(graph)", 6)));
}

TEST_F(MachineCode, AFaultInAGraphWithConditionalNodesIsStoppedOrRecovered) {
  const Strings flip{"--fault", "launch=4,replica=0"};
  expectStopped(protect(flip, {"ConditionalGraph"}));
  const ProtectedRun again = protect(flip + Strings{"--checkpoint"}, {"ConditionalGraph"});
  EXPECT_EQ(again.output, "right\n") << again.errors;
  EXPECT_EQ(again.verdict, "recovered");
}

TEST_F(MachineCode, AGraphThatCopiesToTheHostInALoopRunsOnce) {
  const ProtectedRun result = protect({"--allow-unchecked"}, {"ConditionalGraph", "copies"});
  EXPECT_EQ(result.output, "right\n") << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("(graph)", 6, "has no mirror")));
}

TEST_F(MachineCode, ReplicasShareWhatNothingWrites) {
  const ProtectedRun result = protect({"--require-all"}, {"SharedWeights", "nothing"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
}

TEST_F(MachineCode, ReplicasThatKeepPaceStayInOneGraph) {
  const ProtectedRun result = protect({"--require-all"}, {"SharedWeightsInGraph"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, testing::Not(HasSubstr("node by node")));
}

TEST_F(MachineCode, ACopyIntoSharedDataIsAnError) {
  const ProtectedRun result = protect({}, {"SharedWeights", "copy"});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.stops, ElementsAre(HasSubstr("twofold_share")));
}

TEST_F(MachineCodeOnTheFakeDriver, AKernelThatWritesSharedDataFails) {
  const ProtectedRun result = protect({}, {"SharedWeights", "kernel"});
  EXPECT_EQ(result.output, "right\n");
  EXPECT_EQ(result.programStatus, 1) << result.errors;
}

TEST_F(MachineCodeOnTheFakeDriver, MirrorsMakeWayForTheProgramsMemory) {
  const ProtectedRun result =
      protect({}, {"FillsDevice"}, {{"FAKE_CUDA_MEMORY_BYTES", "33554432"}});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("set_per_process_memory_fraction"));
  EXPECT_THAT(result.kernels,
              AllOf(Contains(Field(&ListedKernel::route, "unchanged")),
                    Contains(Field(&ListedKernel::reason, HasSubstr("no mirror")))));
}

}  // namespace
}  // namespace twofold::test
