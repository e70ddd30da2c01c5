// `twofold watch` on CUDA. It runs on whichever driver the environment offers, but for the tests
// that say otherwise.
#include <future>

#include <nlohmann/json.hpp>

#include "cuda/machine_code_fixture.h"
#include "intercept/watched_run.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

class Watch : public MachineCodeFixture {
 protected:
  static WatchedRun watch(const Strings& options, const Strings& scenario,
                          const EnvironmentChanges& environment = withMachineCode()) {
    return watchCommand(options, commandFor(scenario), environment);
  }

  static WatchedRun watchCommand(const Strings& options, const Strings& command,
                                 const EnvironmentChanges& environment) {
    const TemporaryDirectory directory;
    const std::string report = directory.path() / "record.json";
    const Strings own{"watch", "--budget", "100%", "--scratch", "128M", "--report", report};
    WatchedRun result{runTwofold(own + options + Strings{"--"} + command, environment)};
    result.record = json::parse(readFile(report));
    return result;
  }
};

using WatchOnTheFakeDriver = Watch;

const EnvironmentChanges kShuffled{{"FAKE_CUDA_SHUFFLE", "1"}};

struct Job {
  Strings scenario;
  /// A part of a reason for which its launches are skipped. Without one, some must be compared.
  std::string reason;
  std::string output;
  bool isFrameworks = false;
};

void PrintTo(const Job& job, std::ostream* out) { *out << testing::PrintToString(job.scenario); }

class AnyJob : public Watch, public testing::WithParamInterface<Job> {};

// The client checks its own results.
TEST_P(AnyJob, GetsItsResultsWithoutAnAlarm) {
  const Job& job = GetParam();
  const WatchedRun result = watchCommand(
      {"--allow-unchecked"}, (job.isFrameworks ? frameworksCommandFor : commandFor)(job.scenario),
      withMachineCode({{"FAKE_CUDA_BACKGROUND", "awaitFlag"}}));
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  expectNoAlarm(result);
  EXPECT_EQ(result.output, job.output);
  if (job.reason.empty()) {
    EXPECT_GT(result.count("samples"), 0U) << result.errors;
    EXPECT_EQ(result.record.at("verdict"), "sampled");
  } else {
    EXPECT_THAT(result.reasons(), Contains(HasSubstr(job.reason)));
  }
}

const std::vector<Job> kJobs{
    {{"InPlace"}},
    {{"PackedArguments"}},
    {{"LaunchEx"}},
    {{"Cluster"}},
    {{"Cooperative"}},
    {{"AsyncAllocation"}},
    {{"ReusedAddresses"}},
    {{"OwnMapping"}},
    {{"GrowingMapping"}},
    {{"Library"}},
    {{"DestroyedStream"}},
    {{"ResetContext"}},
    {{"CapturedGraph"}},
    {{"UpdatedGraph"}},
    {{"GraphWithHostNode"}},
    {{"ExitWithoutWaiting"}},
    {{"ChangingConstant"}},
    {{"WithPtx", "gathers"}},
    {{"WithPtx", "stepsBack"}},
    {{"WithPtx", "gathersWide"}, "hold addresses"},
    {{"WithPtx", "counts"}, "__device__ variable"},
    {{"WithPtx", "prints"}, "it prints"},
    {{"WithPtx", "leads"}, "asks where it runs"},
    {{"WithPtx", "followsBiased"}, "hold addresses"},
    {{"WithPtx", "followsShifted"}, "hold addresses"},
    {{"Chain", "40"}, "", "right\n"},
    {{"BranchingGraph"}, "", "right\n"},
    {{"CopyBehindHold"}, "", "right\n"},
    {{"ConditionalGraph"}, "conditional nodes", "right\n"},
    {{"AddressAsData"}, "depend on addresses"},
    {{"WaitsForLaterCommand"}, "might wait for them"},
    {{"MappedMemory"}, "the host's"},
    {{"Collective"}, "collective", "sent\nsent\n"},
    {{"LateVariable", "data"}, "__device__ variable", "8 26\n"},
    {{"ByteVariable"}, "__device__ variable", "right\n"},
    {{"AddressInConstant", "Graph"}, "hold addresses", "right\n"},
    {{"AddressInConstant", "Graph"}, "change unseen", "right\n", true},
    {{"AddressInConstant", "Fills"}, "change unseen", "right\n", true},
    {{"AddressInConstant", "Halves"}, "variables may hold addresses", "right\n", true},
    {{"LateEncodedAddress", "Device"}, "hold addresses", "right\n"},
    {{"LateEncodedAddress", "Host"}, "hold addresses", "right\n"},
    {{"DistanceInMemory"}, "hold addresses"},
    {{"HiddenAddress", "Lone", "Device"}, "hold addresses", "right\n", true},
    {{"HiddenAddress", "Lone", "Device"}, "hold addresses", "right\n"},
    {{"HiddenAddress", "Unaligned", "Host"}, "hold addresses", "right\n"},
    {{"HiddenAddress", "TaggedParameter", "Device"}, "hold addresses", "right\n"}};

INSTANTIATE_TEST_SUITE_P(Jobs, AnyJob, testing::ValuesIn(kJobs), [](const auto& test) {
  return test.param.scenario.front() + std::to_string(test.index);
});

TEST_F(Watch, NamesAUnitThatErrsAndLetsTheJobGoOn) {
  const TemporaryDirectory directory;
  const std::string list = directory.path() / "bad.json";
  const WatchedRun result = watch({"--quarantine", list}, {"ErringUnit", "5", "1000", "2"});
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "ended\n");
  ASSERT_THAT(result.faults(), testing::Not(IsEmpty())) << result.errors;
  for (const json& fault : result.faults()) EXPECT_EQ(fault.at("bad_units"), json({5}));
  EXPECT_THAT(readFile(list), HasSubstr("errRarely"));
}

TEST_F(WatchOnTheFakeDriver, NamesAUnitOnAGpuThatCannotStartALaunchEarly) {
  const WatchedRun result = watch({"--on-mismatch", "stop"}, {"ErringUnit", "5", "1000", "60"},
                                  withMachineCode({{"FAKE_CUDA_GENERATION", "8"}}));
  ASSERT_EQ(result.faults().size(), 1U) << result.errors;
  EXPECT_EQ(result.faults().at(0).at("bad_units"), json({5}));
}

TEST_F(Watch, ComparesEachArrayOfALaunchThatHasMany) {
  const WatchedRun sound = watch({}, {"ManyArrays", "9999", "0"});
  expectNoAlarm(sound);
  EXPECT_THAT(sound.reasons(), IsEmpty());
  for (const char* array : {"0", "7", "8", "18"}) {
    const WatchedRun result = watch({"--on-mismatch", "stop"}, {"ManyArrays", "5", array});
    ASSERT_EQ(result.faults().size(), 1U) << array << result.errors;
    EXPECT_EQ(result.faults().at(0).at("bad_units"), json({5}));
  }
}

TEST_F(Watch, StopsTheJobIfAskedAndFindsAUnitInsideAGraph) {
  const WatchedRun result =
      watch({"--on-mismatch", "stop"}, {"ErringUnit", "2", "1000", "60", "graph"});
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "");
  ASSERT_EQ(result.faults().size(), 1U) << result.errors;
  EXPECT_EQ(result.faults().at(0).at("bad_units"), json({2}));
}

TEST_F(WatchOnTheFakeDriver, ABadUnitThatCannotBeSingledOutIsNotCalledNondeterminism) {
  // The fence needs a block on each of the eight units. At a low rate all replays may miss the
  // error, which then looks transient.
  const WatchedRun result = watch({}, {"ErringUnit", "5", "10", "2"},
                                  withMachineCode({{"FAKE_CUDA_RESIDENT_BLOCKS", "7"}}));
  EXPECT_GT(result.count("unexplained"), 0U) << result.errors;
  EXPECT_THAT(result.reasons(), testing::Not(Contains(HasSubstr("vary from run to run"))));
}

TEST_F(Watch, TellsATransientFaultFromABadUnit) {
  const WatchedRun result = watch({}, {"Transient"});
  EXPECT_EQ(result.status, 86);
  ASSERT_EQ(result.faults().size(), 1U) << result.errors;
  EXPECT_EQ(result.faults().at(0).at("diagnosis"), "transient");
  EXPECT_THAT(result.faults().at(0).at("bad_units"), IsEmpty());
}

TEST_F(WatchOnTheFakeDriver, BlamesNoTransientUnlessLeftoversAreRuledOut) {
  const EnvironmentChanges noFence = withMachineCode({{"FAKE_CUDA_RESIDENT_BLOCKS", "7"}});
  const Strings flip{"--fault", "kernel=errBefore,launch=6", "--on-mismatch", "stop"};
  const WatchedRun doubtful = watch(flip, {"Transient", "shared"}, noFence);
  EXPECT_THAT(doubtful.faults(), IsEmpty());
  EXPECT_GT(doubtful.count("unexplained"), 0U);
  EXPECT_THAT(watch(flip, {"Transient"}, noFence).faults(), testing::Not(IsEmpty()));
  EXPECT_THAT(watch(flip, {"Transient", "shared"}).faults(), testing::Not(IsEmpty()));
}

TEST_F(Watch, APlantedFaultRaisesTheAlarmAndLeavesTheJobsResultsAlone) {
  const WatchedRun once = watch({"--fault", "launch=6"}, {"Chain", "400"});
  const WatchedRun lasting = watch({"--fault", "unit=6"}, {"Chain", "4"});
  for (const WatchedRun& result : {once, lasting}) {
    EXPECT_EQ(result.status, 86);
    EXPECT_EQ(result.output, "right\n");
    ASSERT_THAT(result.faults(), testing::Not(IsEmpty())) << result.errors;
  }
  EXPECT_EQ(once.faults().at(0).at("diagnosis"), "transient");
  EXPECT_EQ(lasting.faults().at(0).at("bad_units"), json({6}));
}

TEST_F(Watch, ARehearsalDoesNotHideAUnitThatReallyErrs) {
  const TemporaryDirectory directory;
  const std::string list = directory.path() / "bad.json";
  const WatchedRun result = watch({"--quarantine", list, "--fault", "unit=2,kernel=other"},
                                  {"ErringUnit", "5", "1000", "2"});
  ASSERT_THAT(result.faults(), testing::Not(IsEmpty())) << result.errors;
  EXPECT_EQ(result.faults().at(0).at("beside_planted"), true);
  EXPECT_THAT(readFile(list), testing::Not(HasSubstr("--fault")));
}

TEST_F(Watch, ALaterProcessOutlivesADamagedListAndALostLog) {
  const TemporaryDirectory directory;
  const std::string list = directory.path() / "bad.json";
  const std::string logs = directory.path() / "logs";
  std::filesystem::create_directory(logs);
  const Strings spoil{"sh", "-c", R"(echo { >"$0/bad.json"; rm -r "$0/logs"; exec "$@")",
                      directory.path()};
  const WatchedRun result = watchCommand({"--quarantine", list, "--log", logs + "/events"},
                                         spoil + commandFor({"Chain", "40"}), withMachineCode());
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.errors, AllOf(HasSubstr("bad.json"), HasSubstr("/events")));
}

TEST_F(WatchOnTheFakeDriver, AfterAnErrorOfItsOwnTheJobGoesOnUnwatched) {
  // With so many calls the window ends before one fails.
  const auto failing = [](uint64_t call) {
    return watch({"--allow-unchecked"}, {"FailingSample", std::to_string(call), "passing"});
  };
  const uint64_t calls = std::stoull(failing(1'000'000).output);
  bool hasGap = false;
  for (uint64_t call = 1; call <= calls; call += 4) {
    const WatchedRun result = failing(call);
    // The program's own launch may be the call that fails.
    if (result.errors.find("not error") == std::string::npos)
      EXPECT_EQ(result.record.at("program_status"), 0) << call << result.errors;
    EXPECT_THAT(result.faults(), IsEmpty());
    hasGap |= result.errors.find("the job went on unwatched") != std::string::npos;
  }
  EXPECT_TRUE(hasGap);
}

TEST_F(Watch, AKernelThatTurnsNondeterministicRaisesNoAlarm) {
  const WatchedRun result = watch({}, {"TurnsNondeterministic", "20"}, withMachineCode(kShuffled));
  expectNoAlarm(result);
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.reasons(), Contains(HasSubstr("vary from run to run")));
}

TEST_F(Watch, WhatOtherKernelsLeftInSharedMemoryRaisesNoAlarm) {
  expectNoAlarm(watch({"--allow-unchecked"}, {"Leftovers"}));
}

// The GPU clears shared memory whenever it turns to another process.
TEST_F(Watch, NorDoesItWhileAnotherProcessSharesTheGpu) {
  auto neighbour =
      std::async(std::launch::async, [] { return watch({}, {"ErringUnit", "9999", "1", "6"}); });
  do {
    // Replays then vary with the other process's turns, so a sample may stay unexplained.
    const WatchedRun result = watch({"--allow-unchecked"}, {"Leftovers"});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.faults(), IsEmpty());
  } while (neighbour.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  expectNoAlarm(neighbour.get());
}

TEST_F(Watch, LoadsNoCodeWhileAKernelMayBeWaitingForTheProgram) {
  const WatchedRun result = watch({"--allow-unchecked"}, {"FirstLaunchBesideASpin"},
                                  {{"FAKE_CUDA_BACKGROUND", "spinUntilSet"}});
  expectNoAlarm(result);
  EXPECT_THAT(result.reasons(), Contains(HasSubstr("waiting for over a second")));
}

TEST_F(Watch, AnotherStreamThatWritesTheSameAllocationRaisesNoAlarm) {
  const WatchedRun result =
      watch({}, {"OtherWriter"}, withMachineCode({{"FAKE_CUDA_BACKGROUND", "triton_slow"}}));
  expectNoAlarm(result);
  EXPECT_GT(result.count("samples"), 1U);
}

TEST_F(WatchOnTheFakeDriver, ANumberBesideStalePaddingKeepsItsValueWhereverThatLeads) {
  for (const char* place : {"program", "scratch"}) {
    const WatchedRun result = watch({}, {"NumberBesidePadding", place});
    expectNoAlarm(result);
    EXPECT_THAT(result.reasons(), IsEmpty());
  }
}

TEST_F(Watch, CopiesOnlyTheTensorsOfALaunch) {
  const WatchedRun whole = watch({}, {"TensorsInSegment", "unreported"});
  EXPECT_EQ(whole.status, 87);
  EXPECT_THAT(whole.reasons(), Contains(HasSubstr("raise --scratch")));
  EXPECT_EQ(whole.record.at("watch").at("sampleable_share"), 0);
  const WatchedRun tensors = watch({}, {"TensorsInSegment", "reported"});
  expectNoAlarm(tensors);
  EXPECT_THAT(tensors.reasons(), IsEmpty());
}

TEST_F(Watch, SamplesXlasKernelsThroughWindowsIntoItsOneAllocation) {
  const WatchedRun unknown = watch({}, {"ArraysInOneAllocation"});
  EXPECT_EQ(unknown.status, 87);
  // Twofold knows XLA by the file that loads its kernels.
  const TemporaryDirectory directory;
  const std::string plugin = directory.path() / "xla_cuda_plugin";
  fs::copy_file(commandFor({}).front(), plugin);
  const WatchedRun known = watchCommand({}, {plugin, "ArraysInOneAllocation"}, withMachineCode());
  expectNoAlarm(known);
  EXPECT_THAT(known.reasons(), IsEmpty());
  EXPECT_GT(known.count("samples"), 0U);
}

TEST_F(Watch, FindsRoomForArraysThatFillScratch) {
  const WatchedRun result = watch({}, {"ArraysThatFillScratch"});
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  expectNoAlarm(result);
  EXPECT_THAT(result.reasons(), IsEmpty());
}

TEST_F(WatchOnTheFakeDriver, GivesScratchBackBeforeTheJobRunsOut) {
  const WatchedRun result =
      watch({}, {"NeedsAllMemory"}, withMachineCode({{"FAKE_CUDA_MEMORY_BYTES", "545259520"}}));
  expectNoAlarm(result);
  EXPECT_GT(result.count("samples"), 0U);
  EXPECT_THAT(result.reasons(), Contains(HasSubstr("free memory")));
}

TEST_F(WatchOnTheFakeDriver, GivesScratchBackWhileTheDriverStillHasRoom) {
  const WatchedRun result = watch({}, {"LeavesLittleMemory"});
  expectNoAlarm(result);
  EXPECT_THAT(result.reasons(), Contains(HasSubstr("free memory")));
}

TEST_F(Watch, SavesACaseThatNamesTheUnitAgain) {
  const TemporaryDirectory directory;
  const fs::path folder = directory.path() / "cases";
  const EnvironmentChanges environment = withMachineCode();
  watch({"--on-mismatch", "stop", "--save-cases", folder}, {"ErringUnit", "3", "1000", "60"},
        environment);
  ASSERT_FALSE(fs::is_empty(folder));
  const fs::path saved = *fs::directory_iterator(folder);
  EXPECT_EQ(fs::status(saved).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const SubprocessResult replayed = runTwofold({"replay", "--runs", "1", saved}, environment);
  EXPECT_EQ(replayed.status, 86) << replayed.errors;
  EXPECT_THAT(replayed.output, testing::EndsWith("\nunit 3 was wrong in 1 of 1 runs\n"));

  const SubprocessResult screened =
      runTwofold({"screen", "--device", "CUDA", "--seconds", "0", "--case", saved}, environment);
  EXPECT_EQ(screened.status, 86) << screened.errors;
  EXPECT_THAT(screened.output, testing::ContainsRegex("case .* unit 3 WRONG in 2 of 2"));

  const std::string whole = readFile(saved);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  const std::vector<std::pair<std::string, std::string>> damages{
      {flipped, "checksum"},
      {whole.substr(0, whole.size() - 1), "checksum"},
      {"twofold case 2" + whole.substr(14), "a later Twofold"},
      {"", "is no case"}};
  for (const auto& [bytes, cause] : damages) {
    replaceFile(saved, bytes);
    const SubprocessResult refused = runTwofold({"replay", saved}, environment);
    EXPECT_EQ(refused.status, 125);
    EXPECT_THAT(refused.errors, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace twofold::test
