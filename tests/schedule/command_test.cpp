// `twofold schedule` and its files, the example, and the two suites.
#include <nlohmann/json.hpp>

#include "cli/refusal.h"
#include "intercept/protected_run.h"
#include "schedule/checker.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using namespace schedule;
using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;

const std::string kStream = "[[stream]]\nname = 'a'\nfps = 30\n";
const std::string kCpu = "[cpu]\ncores = 1\ntime = '1 ms'\nenergy = '1 mJ'\n";

Schedule scheduleIn(const json& record, const Plan& plan) {
  const json& hyperperiod = record.at("hyperperiod_seconds");
  Schedule schedule{{hyperperiod.at("numerator"), hyperperiod.at("denominator")},
                    record.at("hyperperiods"),
                    {},
                    record.at("core_shift"),
                    record.at("joules")};
  for (const json& entry : record.at("jobs")) {
    const auto time = [&](const char* key) { return Duration(entry.at(key).get<int64_t>()); };
    Job job{{}, time("start_ns"), time("time_ns"), time("slack_ns"), entry.at("joules")};
    if (!entry.at("core").is_null()) job.core = entry.at("core");
    for (const json& item : entry.at("items")) {
      const auto stream = std::ranges::find(plan.streams, item.at("stream").get<std::string>(),
                                            &PeriodicStream::name);
      job.items.push_back(
          {static_cast<uint32_t>(stream - plan.streams.begin()), item.at("number")});
    }
    schedule.jobs.push_back(job);
  }
  return schedule;
}

class Command : public testing::Test {
 protected:
  SubprocessResult runOn(const std::string& text) const {
    replaceFile(planFile, text);
    return runTwofold({"schedule", planFile, "--json", jsonFile, "--gantt", chartFile});
  }

  /// Gives the table, having checked the JSON.
  std::string tableFor(const std::string& text) const {
    const SubprocessResult result = runOn(text);
    EXPECT_EQ(result.status, 0) << result.errors;
    const Plan plan = readPlan(planFile);
    EXPECT_EQ(flawIn(plan, scheduleIn(record(), plan)), "");
    return result.output;
  }

  json record() const { return json::parse(readFile(jsonFile)); }

  const TemporaryDirectory directory;
  const std::string planFile = directory.path() / "plan.toml";
  const std::string jsonFile = directory.path() / "out.json";
  const std::string chartFile = directory.path() / "chart.svg";
};

TEST_F(Command, PlansTheSampleAndSaysWhereItsEnergiesComeFrom) {
  const std::string sample = readFile(SAMPLE_PLAN);
  EXPECT_THAT(tableFor(sample), HasSubstr("The GPU's energy is from the user's figures."));
  EXPECT_THAT(readFile(chartFile),
              testing::AllOf(testing::StartsWith("<svg"), HasSubstr("cabin#")));
  EXPECT_THAT(tableFor(sample + "energy-from = 'nvml'\n"),
              HasSubstr("The GPU's energy was measured by NVML."));
  EXPECT_EQ(record().at("energy_from"), json({{"cpu", "user"}, {"gpu", "nvml"}}));
  EXPECT_EQ(record().at("scheme"), "diverse");
}

TEST_F(Command, ReadsAPlanAsWindowsSavesIt) {
  const std::string sample = readFile(SAMPLE_PLAN);
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : sample) saved += letter == '\n' ? "\t\r\n\r\n" : std::string(1, letter);
  EXPECT_EQ(tableFor(saved), tableFor(sample));
}

TEST_F(Command, ReadsPeriodsExactly) {
  const std::string start = kCpu + "[[stream]]\nname = 'a'\n";
  for (const std::string period :
       {"fps = 29.97", "fps = '2997/100'", "period = '100/2997 s'", "period = '1000/29.97ms'"}) {
    tableFor(start + period);
    EXPECT_EQ(record().at("hyperperiod_seconds"),
              json({{"numerator", 100}, {"denominator", 2997}}));
  }
}

TEST_F(Command, ASavedPlanReadsTheSame) {
  const Plan plan{{{"a \"b\" \\ é", {1001, 30000}, 50ms + 1ns, 3us}},
                  Cpu{3, {1234567ns, 0.25}, 1.5, EnergySource::Rapl},
                  Gpu{{{2, {1h}}}, 8, EnergySource::NvmlAndRapl, Scheme::InterFp},
                  true,
                  5};
  EXPECT_THAT(tableFor(toToml(plan)), HasSubstr("the time to run it again"));
  const Plan read = readPlan(planFile);
  EXPECT_EQ(toToml(read), toToml(plan));
  EXPECT_EQ(read.streams[0].name, plan.streams[0].name);
  EXPECT_EQ(read.streams[0].deadline, 50ms + 1ns);
  EXPECT_EQ(read.cpu->item.time, 1234567ns);
  EXPECT_EQ(read.cpu->item.joules, 0.25);
}

TEST_F(Command, ANameStaysTextInTheChart) {
  tableFor("[[stream]]\nname = '<script>&'\nfps = 1\n" + kCpu);
  EXPECT_THAT(readFile(chartFile), HasSubstr("&lt;script&gt;&amp;"));
  EXPECT_THAT(readFile(chartFile), testing::Not(HasSubstr("<script")));
}

TEST_F(Command, AnInfeasiblePlanNamesItsItemAndLeavesNoOldSchedule) {
  tableFor(kStream + kCpu);
  expectRefusal(runOn(kStream + "deadline = '0.5 ms'\n" + kCpu), 1,
                "item 0 of 'a', which arrives at 0 ms and is due at 0.5 ms, cannot be served");
  EXPECT_EQ(record().at("feasible"), false);
  EXPECT_EQ(record().at("unserved").at("stream"), "a");
  EXPECT_THAT(readFile(chartFile), HasSubstr("cannot be served"));
}

TEST_F(Command, RefusesBadPlansWithPlaceAndCause) {
  const std::string b = "[[stream]]\nname = 'b'\n";
  const std::string gpu = kStream + "[gpu]\npower = '1 W'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {kStream + b + "fps = 29.97\n" + kCpu,
       ":4:1: the hyperperiod of 'a' (30 fps, 33.3333333 ms) and 'b' (29.97 fps, 33.3667 ms) is "
       "longer than the limit of 10 s"},
      {kStream + b + "fps = '30000/1001'\n" + kCpu, "and 'b' (29.97003 fps"},
      {b + "period = '11 s'\n" + kCpu, ":1:1: the hyperperiod of 'b' (0.0909090909 fps"},
      {kStream + b + "period = '1 ns'\n" + kCpu, "100000003 items, and the limit is 20000"},
      {b + "period = '0 ms'\n" + kCpu, ":3:10: the period of 'b' must be more than zero"},
      {b + "period = '-5 ms'\n" + kCpu, ":3:10: the period of 'b' must be more than zero"},
      {b + "fps = 0\n", ":3:7: fps must be more than zero"},
      {b + "fps = -30.0\n", ":3:7: fps must be more than zero"},
      {b + "fps = nan\n", ":3:7: cannot read the fps 'nan'"},
      {b + "fps = 1e300\n", "too many digits"},
      {b + "period = '0.333333333333333333 s'\n", "write it as a fraction"},
      {b + "fps = true\n", ":3:7: fps must be a number"},
      {b + "period = 40\n", ":3:10: period must be a number and a unit in quotes"},
      {b + "period = '40'\n", "one of the units s, ms"},
      {b + "period = '3,5 ms'\n", ":3:10: cannot read the period '3,5 ms'"},
      {b + "period = '1/0 s'\n", "the divisor"},
      {b, ":1:1: give the stream either fps or a period"},
      {kStream + "dedline = '1 s'\n", ":4:1: unknown key 'dedline' in the stream; choose from"},
      {kStream + "deadline = '0 s'\n" + kCpu, ":4:12: the deadline must be more than zero"},
      {kStream + "deadline = '99999999999 s'\n", ":4:12: the deadline must be"},
      {kStream + "offset = '34 ms'\n" + kCpu, ":4:10: the offset must be"},
      {kStream + kStream + kCpu, ":5:8: two streams are named 'a'"},
      {"[[stream]]\nname = \"\\uFFFF\"\nfps = 1\n", ":2:8: a name must be"},
      {"[stream]\nname = 'a'\n", "as in [[stream]]"},
      {"", "plan.toml: the plan has no stream"},
      {kStream, "plan.toml: the plan has neither a [cpu] nor a [gpu]"},
      {kStream + "[cpu]\ncores = 1\n", ":4:1: [cpu] has no time"},
      {kStream + "[cpu]\ncores = 1\ntime = '1 ms'\n", ":4:1: this job has no energy"},
      {kStream + "[cpu]\ncores = -1\ntime = '1 ms'\n", ":5:9: the number of cores must be"},
      {kStream + kCpu + "power = '-1 W'\n", ":8:9: the power in watts must be"},
      {gpu + "batches = []\n", "the GPU has no batches"},
      {gpu + "batches = [1]\n", ":6:12: the batch must be a table"},
      {gpu + "batches = [{size = 2, time = '1 ms'},\n{size = 1, time = '1 ms'}]\n",
       ":7:9: list each batch size once"},
      {gpu + "scheme = 'thrice'\n", ":6:10: unknown scheme 'thrice'"},
      {"format = 2\n", ":1:10: this version of Twofold reads only format = 1"},
      {kStream + "[cpu\n", "plan.toml:4:"},
      {"[=cpu]\n", "plan.toml:1:2:"},
      {b + "period = 40 \u00B5s\n", ":3:13:"},
      {join(Strings(10'001, "a"), ".") + " = 1", ":1:1: unknown key 'a'"},
      {join(Strings(200'000, "a"), ".") + " = 1", "more than the limit of 10000 dots"},
      {b + "period = '-5 \u03BCs'\n" + kCpu, "the period of 'b' must be more than zero"},
      {std::string(2 << 20, '#'), "larger than the limit"}};
  for (const auto& [text, message] : cases) {
    SCOPED_TRACE(message);
    expectRefusal(runOn(text), 125, message);
  }
  expectRefusal(runTwofold({"schedule", "missing.toml"}), 125, "cannot read missing.toml");
  expectRefusal(runTwofold({"schedule", planFile, "--json", planFile}), 125,
                "would overwrite the input");
  expectRefusal(runTwofold({"schedule", planFile, "--json", jsonFile, "--gantt", jsonFile}), 125,
                "two files");
}

TEST_F(Command, TheSuiteComparesWithTheOptimum) {
  const Strings command{"bench",  "--suite",       "schedule", "--quick",
                        "--case", "own-deadlines", "--json",   jsonFile};
  ASSERT_EQ(runTwofold(command).status, 0);
  const json heuristic = record().at("results").at(1);
  EXPECT_EQ(heuristic.at("variant"), "heuristic");
  EXPECT_NEAR(heuristic.at("ratio").get<double>(), 1.01, 0.01 + 1e-9);
  expectRefusal(runTwofold(command, {{"PATH", directory.path()}}), 125, "glpk-utils");
}

using OnDevice = Command;

TEST_F(OnDevice, TheEmbeddedSuiteVerifiesFiveWorkloads) {
  const SubprocessResult result =
      runTwofold({"bench", "--suite", "embedded", "--quick", "--json", jsonFile});
  ASSERT_EQ(result.status, 0) << result.errors;
  const json results = record().at("results");
  std::map<std::string, Strings> variants;
  for (const json& row : results) variants[row.at("case")].push_back(row.at("variant"));
  EXPECT_EQ(variants.size(), 5);
  for (const auto& [name, list] : variants)
    EXPECT_EQ(list, (Strings{"cpu-1", "cpu-2", "cpu-4", "device", "protected", "with-copies"}));
}

// Deadlines are so far away that a loaded machine meets them.
TEST_F(OnDevice, TheExampleServesEveryFrameOnEitherProcessor) {
  const std::string streams =
      "most-hyperperiods = 1\n[[stream]]\nname = 'a'\nfps = 2\ndeadline = '60 s'\n"
      "[[stream]]\nname = 'b'\nfps = 1\ndeadline = '60 s'\n";
  const std::string cpu = "[cpu]\ncores = 8\ntime = '1 ms'\npower = '1 W'\n";
  const std::string gpu = "[gpu]\npower = '1 W'\nbatches = [{size = 3, time = '1 ms'}]\n";
  const std::string measured = directory.path() / "measured.toml";
  for (const auto& [processor, text] :
       {std::pair(cpu, "and 3 on the CPU"), std::pair(gpu, "3 frames in 1 batches")}) {
    replaceFile(planFile, streams + processor);
    const SubprocessResult result =
        run({{installedFile("bin/scheduled-cameras"), planFile, "--rows", "32", "--seconds", "1",
              "--samples", "1", "--save", measured}});
    ASSERT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.output, HasSubstr(text));
    EXPECT_THAT(result.output, HasSubstr("a: 2 frames, 0 late"));
    EXPECT_THAT(result.output, HasSubstr("0 deadlines missed, 0 results wrong"));
    tableFor(readFile(measured));
  }
  EXPECT_THAT(run({{installedFile("bin/scheduled-cameras"), planFile, "--save", planFile}}).errors,
              HasSubstr("--save would overwrite the input"));
  EXPECT_EQ(record().at("scheme"), "diverse");
}

TEST_F(Command, ARunListsTheItemsThatCoresServed) {
  replaceFile(planFile,
              "[[stream]]\nname = 'a'\nfps = 2\ndeadline = '60 s'\n"
              "[cpu]\ncores = 2\ntime = '1 ms'\npower = '1 W'\n");
  const ProtectedRun result =
      runProtected({"--require-all"}, {installedFile("bin/scheduled-cameras"), planFile, "--rows",
                                       "32", "--seconds", "1", "--samples", "1"});
  EXPECT_EQ(result.status, 87) << result.errors;
  EXPECT_THAT(result.kernels, testing::Contains(listed("(onCpu)", 2, "own function on a core")));
}

}  // namespace
}  // namespace twofold::test
