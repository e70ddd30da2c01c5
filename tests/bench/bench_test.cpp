// `twofold bench` runs and reports. What it measures is not judged here.
#include <nlohmann/json.hpp>

#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void expectResults(const std::string& suite, const std::string& name, const Strings& variants) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "bench.json";
  const SubprocessResult result =
      runTwofold({"bench", "--suite", suite, "--quick", "--case", name, "--json", file});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr(name));
  const auto json = nlohmann::json::parse(readFile(file));
  EXPECT_EQ(json.at("format"), 1);
  const double baseline = json.at("results").at(0).at("median_ms");
  Strings seen;
  for (const auto& row : json.at("results")) {
    seen.push_back(row.at("variant"));
    EXPECT_EQ(row.at("suite"), suite);
    EXPECT_THAT(row.at("case").get<std::string>(), testing::StartsWith(name));
    const double median = row.at("median_ms");
    EXPECT_GT(median, 0);
    EXPECT_DOUBLE_EQ(row.at("ratio").get<double>(), median / baseline);
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(variants));
}

const Strings kSchemes{"original", "diverse", "diverse-full", "twice"};

TEST(Bench, DiverseSuite) { expectResults("diverse", "ReLU", kSchemes); }

TEST(Bench, ReplacesNoFileOfAnotherKind) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "memory-none.json";
  replaceFile(file, "mine");
  expectRefusal(runTwofold({"bench", "--quick", "--json", file}), 125,
                "not the results of a benchmark");
  expectRefusal(
      runTwofold({"bench", "--suite", "faults", "--quick", "--records", directory.path()}), 125,
      "not the record of a campaign");
  EXPECT_EQ(readFile(file), "mine");
}

TEST(Bench, RmtSuite) {
  expectResults("rmt", "Mesh",
                {"original", "intra-lds", "intra-permute", "inter", "inter-fp", "diverse"});
}

TEST(Bench, SetupsSuite) {
  expectResults("setups", "ReLU",
                {"Original", "Originalx2", "HalfFree", "HalfConst", "RedunFree", "RedunConst"});
}

TEST(Bench, LaunchSuite) { expectResults("launch", "tiny-launch", kSchemes); }

TEST(Bench, RecoverySuite) { expectResults("recovery", "ReLU", {"stop", "recover", "checkpoint"}); }

TEST(Bench, FaultsSuiteLeavesRecordsToReport) {
  const TemporaryDirectory directory;
  const SubprocessResult result =
      runTwofold({"bench", "--suite", "faults", "--quick", "--case", "Upsample", "--cell",
                  "transient-diverse", "--records", directory.path()});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(runTwofold({"report", directory.path() / "transient-diverse.json"}).output,
              AllOf(HasSubstr("scheme diverse; model transient"), HasSubstr("2 activated")));
}

TEST(Bench, RefusesAMachineWithoutADevice) {
  const TemporaryDirectory empty;
  const EnvironmentChanges noDrivers{{"OCL_ICD_VENDORS", empty.path() / ""},
                                     {"OCL_ICD_FILENAMES", std::nullopt},
                                     {"TWOFOLD_DEVICE", std::nullopt}};
  expectRefusal(runTwofold({"bench"}, noDrivers), 125, "there is no OpenCL device");
}

TEST(BenchOnAnyDevice, GuardsSuiteHasEachPlacement) {
  const SubprocessResult result = runTwofold({"bench", "--suite", "guards", "--quick"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("unguarded (ms)"), HasSubstr("gpu-only"),
                                   HasSubstr("cooperative"), HasSubstr("bytes to host")));
}

TEST(BenchOnAnyDevice, ServiceSuiteGivesPercentilesAndLosses) {
  const SubprocessResult result =
      runTwofold({"bench", "--suite", "service", "--quick", "--case", "ramp"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("loses nothing is 1\n"), HasSubstr("p99"),
                                   testing::ContainsRegex("ramp +adaptive  .* 0 of [1-9]")));
}

TEST(BenchOnCuda, LaunchSuiteGivesWhatCountingAdds) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "bench.json";
  const SubprocessResult result =
      runTwofold({"bench", "--suite", "launch", "--device", "CUDA", "--quick", "--json", file});
  if (result.errors.find("there is no device") != std::string::npos)
    GTEST_SKIP() << "it needs CUDA";
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("no-ptx: counting adds"));
  const auto json = nlohmann::json::parse(readFile(file));
  Strings seen;
  for (const auto& row : json.at("results")) {
    seen.push_back(row.at("case").get<std::string>() + " " + row.at("variant").get<std::string>());
    if (row.at("variant") != "counted") continue;
    EXPECT_LE(row.at("added_us_low"), row.at("added_us"));
    EXPECT_LE(row.at("added_us"), row.at("added_us_high"));
  }
  EXPECT_EQ(seen, (Strings{"no-ptx driver", "no-ptx counted", "scheme-none driver",
                           "scheme-none counted"}));
}

TEST(Bench, RefusesUnknownNames) {
  expectRefusal(runTwofold({"bench", "--suite", "vax"}), 125, "unknown suite 'vax'");
  expectRefusal(runTwofold({"bench", "--case", "vax"}), 125, "unknown case 'vax'");
  expectRefusal(runTwofold({"bench", "--device", "vax"}), 125, "no device 'vax'");
}

}  // namespace
}  // namespace twofold::test
