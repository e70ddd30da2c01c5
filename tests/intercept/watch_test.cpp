// `twofold watch` on OpenCL. At a budget of 100% a program's first launch is always drawn, and no
// test counts on any other.
#include <nlohmann/json.hpp>
#include <sched.h>

#include "intercept/watched_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

const EnvironmentChanges kUnpinned{{"POCL_AFFINITY", "0"}};
// Two units, whatever the machine has.
const EnvironmentChanges kPinned{
    {"POCL_AFFINITY", "1"}, {"POCL_MAX_PTHREAD_COUNT", "2"}, {"POCL_CPU_MAX_CU_COUNT", "2"}};

EnvironmentChanges onPoorDevice(const std::string& setting, const std::string& value) {
  EnvironmentChanges environment = kUnpinned;
  environment["OPENCL_LAYERS"] = installedFile("tests/libpoor-device-opencl-layer.so").string();
  environment[setting] = value;
  return environment;
}

bool canPin() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_ISSET(0, &cpus) &&
         CPU_ISSET(1, &cpus);
}

class Watch : public testing::Test {
 protected:
  WatchedRun watch(const Strings& options, const Strings& scenario,
                   const EnvironmentChanges& environment = kUnpinned) const {
    const std::string report = directory_.path() / "record.json";
    std::filesystem::remove(report);
    WatchedRun result{runTwofold(Strings{"watch", "--budget", "100%", "--report", report} +
                                     options + Strings{"--"} + client(scenario),
                                 environment)};
    result.record = json::parse(readFile(report));
    return result;
  }

  WatchedRun watchUntilMismatch(const Strings& options,
                                const EnvironmentChanges& environment = kUnpinned) const {
    const std::string log = directory_.path() / "events.jsonl";
    std::filesystem::remove(log);
    return watch(options + Strings{"--log", log}, {"UntilMismatch", directory_.path()},
                 environment);
  }

  TemporaryDirectory directory_;
};

struct Job {
  Strings scenario;
  /// A part of a reason for which its launches are skipped. Without one, some must be compared.
  std::string reason;
  std::string output;
};

void PrintTo(const Job& job, std::ostream* out) { *out << testing::PrintToString(job.scenario); }

class AnyJob : public Watch, public testing::WithParamInterface<Job> {};

// The client checks its own results.
TEST_P(AnyJob, GetsItsResultsWithoutAnAlarm) {
  const Job& job = GetParam();
  const WatchedRun result = watch({"--allow-unchecked"}, job.scenario);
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
    {{"DimensionsAndOffsets"}},
    {{"LocalMemoryAndStruct"}},
    {{"NullBuffer"}},
    {{"UnusedAtomicResult"}},
    {{"SubBuffers"}},
    {{"BufferPassedTwice"}},
    {{"AccessFlags"}},
    {{"SeveralQueues"}},
    {{"OutOfOrderQueue"}},
    {{"Events"}},
    {{"Profiling"}},
    {{"Threads"}},
    {{"RebuiltProgram"}},
    {{"DestructorCallback"}},
    {{"ReleasesContextAndDies"}},
    {{"Printf"}, "print twice", "item 70 holds 41\n"},
    {{"HostPointers"}, "the host may write it"},
    {{"LaunchBesideOpenUserEvent"}, "user event"},
    {{"PollsFlag", "awaitFlag"}, "may wait for another group or for the host"},
    {{"PollsFlag", "glanceAtFlag"}, "wait for ever"},
    {{"AnyKernel", "data[atomic_inc(data + 1) % 8 + 2] = 1;"}, "result of atomic"}};

INSTANTIATE_TEST_SUITE_P(Jobs, AnyJob, testing::ValuesIn(kJobs), [](const auto& test) {
  return test.param.scenario.front() + std::to_string(test.index);
});

TEST_F(Watch, AnotherQueueThatWritesTheSameBufferRaisesNoAlarm) {
  const WatchedRun result = watch({"--allow-unchecked"}, {"OtherWriter"});
  expectNoAlarm(result);
  EXPECT_THAT(result.reasons(), testing::Each(HasSubstr("may have written its buffers")));
  EXPECT_GT(result.count("samples") + result.reasons().size(), 0U);
}

TEST_F(Watch, APlantedTransientRaisesTheAlarmAndLeavesTheJobsResultsAlone) {
  const WatchedRun result =
      watchUntilMismatch({"--fault", "launch=2", "--save-cases", directory_.path() / "cases"});
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "right\n");
  ASSERT_EQ(result.faults().size(), 1U) << result.errors;
  EXPECT_EQ(result.faults().at(0).at("diagnosis"), "transient");
  EXPECT_THAT(result.faults().at(0).dump(),
              AllOf(HasSubstr("has hit the first one"), HasSubstr("only CUDA launches")));
  // A GPU always says on which unit a group runs.
  const bool isGpu = result.faults().at(0).at("device").get<std::string>().starts_with("NVIDIA");
  EXPECT_EQ(result.faults().at(0).dump().find("no unit can be named") == std::string::npos, isGpu);
}

TEST_F(Watch, StopsAJobWhoseOwnResultsAreWrongIfAsked) {
  const WatchedRun result =
      watchUntilMismatch({"--on-mismatch", "stop"}, onPoorDevice("ERRS_AFTER_REPLAYS", "3"));
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "");
  ASSERT_EQ(result.faults().size(), 1U) << result.errors;
  EXPECT_THAT(result.faults().at(0).dump(), HasSubstr("has hit the program's own results"));
}

TEST_F(Watch, NamesAUnitThatKeepsErringUnlessNothingSaysWhich) {
  if (!canPin()) GTEST_SKIP() << "PoCL pins its threads to the first CPUs";
  for (const int unit : {0, 1}) {
    const std::string list = directory_.path() / ("bad-" + std::to_string(unit));
    const WatchedRun result = watchUntilMismatch(
        {"--fault", "unit=" + std::to_string(unit), "--quarantine", list}, kPinned);
    EXPECT_EQ(result.status, 86);
    EXPECT_EQ(result.output, "right\n");
    ASSERT_THAT(result.faults(), testing::Not(IsEmpty())) << result.errors;
    for (const json& fault : result.faults()) EXPECT_EQ(fault.at("bad_units"), json({unit}));
    EXPECT_THAT(readFile(list), HasSubstr("kept erring in advance, as --fault asked"));
    EXPECT_THAT(result.errors, HasSubstr("rehearsal"));
  }
  EXPECT_THAT(watch({"--fault", "unit=4000"}, {"Events"}, kPinned).errors,
              HasSubstr("NOT planted"));
  const WatchedRun tie = watchUntilMismatch({"--fault", "unit=0,launch=all"}, kPinned);
  ASSERT_THAT(tie.faults(), testing::Not(IsEmpty())) << tie.errors;
  EXPECT_THAT(tie.faults().at(0).at("bad_units"), IsEmpty());
  EXPECT_THAT(tie.faults().at(0).dump(), HasSubstr("no third unit"));
}

TEST_F(Watch, EndsEveryProcessOfTheJobIfAskedToStop) {
  const std::string log = directory_.path() / "events.jsonl";
  const SubprocessResult result = runTwofold(
      Strings{"watch", "--budget", "100%", "--fault", "launch=2", "--on-mismatch", "stop", "--log",
              log, "--", "sh", "-c", R"("$@"; sleep 100; echo went on)", "sh"} +
          client({"UntilMismatch", directory_.path()}),
      kUnpinned);
  EXPECT_EQ(result.status, 86);
  EXPECT_EQ(result.output, "");
}

TEST_F(Watch, WhatOtherKernelsLeftInLocalMemoryRaisesNoAlarm) {
  if (!canPin()) GTEST_SKIP() << "PoCL pins its threads to the first CPUs";
  expectNoAlarm(watch({"--allow-unchecked"}, {"Leftovers"}, kPinned));
}

// The layer's wrong word stands for one that was left over.
TEST_F(Watch, BlamesNoTransientOnAKernelThatPassesOnWhatItNeverWrote) {
  for (const char* body :
       {"local volatile uint words[64]; data[get_global_id(0)] = words[get_local_id(0)];",
        "volatile uint words[2000]; data[get_global_id(0)] = words[get_local_id(0)];"}) {
    const WatchedRun result =
        watch({"--allow-unchecked"}, {"AnyKernel", body}, onPoorDevice("ERRS_AFTER_REPLAYS", "0"));
    expectNoAlarm(result);
    EXPECT_THAT(result.reasons(), Contains(HasSubstr("vary from run to run"))) << body;
  }
}

// The layer's wrong word stands for an outcome of the race that no replay repeats.
TEST_F(Watch, TellsAKernelWithARaceFromOneWithout) {
  const EnvironmentChanges erring = onPoorDevice("ERRS_AFTER_REPLAYS", "0");
  const WatchedRun racing =
      watch({"--allow-unchecked"}, {"AnyKernel", "data[get_local_id(0)] += 1;"}, erring);
  expectNoAlarm(racing);
  EXPECT_THAT(racing.reasons(), Contains(HasSubstr("vary from run to run")));
  const WatchedRun plain = watch({}, {"AnyKernel", "data[get_global_id(0)] += 1;"}, erring);
  EXPECT_THAT(plain.reasons(), IsEmpty());
  EXPECT_GT(plain.count("unexplained"), 0U);
}

TEST_F(Watch, KeepsWithinItsScratchAndGivesItBackBeforeTheJobRunsOut) {
  const WatchedRun small = watch({"--scratch", "1M"}, {"GrowsAfterLaunch"});
  EXPECT_EQ(small.status, 87);
  EXPECT_THAT(small.reasons(), Contains(HasSubstr("raise --scratch")));
  const WatchedRun result =
      watch({}, {"GrowsAfterLaunch"}, onPoorDevice("DEVICE_BYTES", std::to_string(9 << 19)));
  expectNoAlarm(result);
  EXPECT_EQ(result.output, "out of memory\n");
}

TEST_F(Watch, LeavesTheJobItsAddressSpace) {
  const WatchedRun result = watch({"--allow-unchecked"}, {"UnderAddressLimit"});
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  expectNoAlarm(result);
}

// The budget allows 5 ms, and no device runs that loop so fast.
TEST_F(Watch, ReplaysNoLaunchThatTookLongerThanTheBudgetAllows) {
  const SubprocessResult result =
      runTwofold(Strings{"watch", "--budget", "0.1%", "--"} +
                     client({"AnyKernel",
                             "if (get_global_id(0) == 0) for (int n = 0; n < 30000000; ++n) "
                             "data[0] = data[0] * data[0] + n;"}),
                 kUnpinned);
  EXPECT_EQ(result.status, 87);
  EXPECT_THAT(result.errors, HasSubstr("0 samples of 2 launches"));
}

TEST_F(Watch, AfterAnErrorOfItsOwnTheJobGoesOnUnwatched) {
  const std::string layer = installedFile("tests/libfailing-opencl-layer.so");
  const auto failing = [&](uint64_t call) {
    return watch({"--allow-unchecked"}, {"FailingSample", layer, std::to_string(call)},
                 {{"OPENCL_LAYERS", layer}});
  };
  // The first run may have more to compile.
  failing(1'000'000);
  const uint64_t calls = std::stoull(failing(1'000'000).output);
  bool hasGap = false;
  for (uint64_t call = 1; call <= calls; call += calls / 8) {
    const WatchedRun result = failing(call);
    // The program's own call may be the one that fails.
    if (result.errors.find("not status -5") == std::string::npos)
      EXPECT_EQ(result.record.at("program_status"), 0) << call << result.errors;
    EXPECT_THAT(result.faults(), IsEmpty());
    hasGap |= result.errors.find("the job went on unwatched") != std::string::npos;
  }
  EXPECT_TRUE(hasGap);
}

}  // namespace
}  // namespace twofold::test
