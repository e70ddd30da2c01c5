// `twofold screen`: who is blamed, when it may pass, and the command on both back ends.
#include "screen/screen.h"

#include "cli/refusal.h"
#include "screen/views.h"
#include "support/fault_json.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using namespace screen;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kRight = 1;
constexpr uint64_t kWrong = 2;
constexpr std::nullopt_t kNone = std::nullopt;

// Such as "0 1! ?": unit 0 was right, unit 1 wrong, and something is unexplained.
std::string judged(const std::vector<GroupResult>& groups, std::optional<uint64_t> knownAnswer) {
  const Judgement judgement = judge(groups, knownAnswer);
  Strings words;
  for (const auto& [unit, tally] : judgement.units)
    words.push_back(formatted("{}{}", unit, tally.wrong != 0 ? "!" : ""));
  if (judgement.unexplained) words.emplace_back("?");
  return join(words, " ");
}

TEST(Judge, AKnownAnswerDecidesBetweenFewUnits) {
  EXPECT_EQ(judged({{0, kRight}, {1, kWrong}}, kRight), "0 1!");
  EXPECT_EQ(judged({{0, kRight}, {1, kWrong}}, kNone), "?");
  EXPECT_EQ(judged({{0, kWrong}, {0, kWrong}}, kRight), "0!");
  EXPECT_EQ(judged({{0, kWrong}, {0, kWrong}}, kNone), "");
}

TEST(Judge, UnitsVoteAndNotGroups) {
  EXPECT_EQ(judged({{0, kRight}, {1, kRight}, {2, kWrong}, {2, kWrong}, {2, kWrong}}, kNone),
            "0 1 2!");
  EXPECT_EQ(judged({{0, kRight}, {1, kRight}, {2, kWrong}, {3, kWrong}}, kNone), "?");
}

TEST(Judge, UnitsThatAgreeAgainstTheHostAreNotBlamed) {
  EXPECT_EQ(judged({{0, kWrong}, {1, kWrong}}, kRight), "?");
  EXPECT_EQ(judged({{0, kWrong}, {1, kWrong + 1}}, kRight), "0! 1!");
}

TEST(Judge, AGroupThatMovedTestsNoUnitButMayNotBeWrong) {
  EXPECT_EQ(judged({{0, kRight}, {kNone, kRight}}, kRight), "0");
  EXPECT_EQ(judged({{0, kRight}, {kNone, kWrong}}, kRight), "0 ?");
}

// A GPU of three SMs, of which these did the integer work and those the fp32 work.
DeviceResult resultOf(const std::set<uint32_t>& integer, const std::set<uint32_t>& fp32) {
  DeviceResult result{.device = {.target = {Architecture::Nvidia}, .units = 3},
                      .work = {{.name = "integer"}, {.name = "fp32"}, {.unavailable = "none"}}};
  for (const uint32_t unit : integer) result.work[0].units[unit] = {1, 0};
  for (const uint32_t unit : fp32) result.work[1].units[unit] = {1, 0};
  result.seenUnits = integer;
  result.seenUnits.insert(fp32.begin(), fp32.end());
  return result;
}

TEST(ScreenVerdict, NeedsEveryUnitInEveryKindOfWork) {
  EXPECT_EQ(resultOf({0, 1, 2}, {0, 1, 2}).verdict(), Verdict::Pass);
  EXPECT_EQ(resultOf({4, 5, 9}, {4, 5, 9}).verdict(), Verdict::Pass);
  const std::vector<std::pair<DeviceResult, const char*>> incomplete{
      {resultOf({0, 1, 2}, {0, 2}), "integer[^\n]*ok\n *fp32[^\n]*unit 1 untested"},
      {resultOf({0, 1}, {0, 1}), "unit 2 untested"},
      {resultOf({4, 5}, {4, 5}), "1 unit of unknown id untested"},
      {resultOf({}, {}), "units 0-2 untested"}};
  for (const auto& [result, finding] : incomplete) {
    EXPECT_EQ(result.verdict(), Verdict::Incomplete);
    EXPECT_THAT(describe(result), ContainsRegex(finding));
  }
}

TEST(ScreenVerdict, AnErrorIsNoPassAndAWrongResultOutranksIt) {
  DeviceResult result = resultOf({0, 1, 2}, {0, 1, 2});
  result.work[0].error = "lost";
  EXPECT_EQ(result.verdict(), Verdict::Incomplete);
  result.work[1].unexplainedRounds = 1;
  EXPECT_EQ(result.verdict(), Verdict::Fail);
}

TEST(PhysicalDevices, PrefersCudaAndMergesOnlyByUuid) {
  const std::vector<AvailableDevice> all{
      {{.name = "a", .driver = "one"}},
      {{.name = "b", .driver = "two"}},
      {{.name = "opencl", .uuid = "GPU-1", .driver = "OpenCL"}},
      {{.name = "cuda", .uuid = "GPU-1", .driver = "CUDA", .language = Language::Ptx}}};
  Strings names;
  for (const AvailableDevice& device : physicalDevices(all)) names.push_back(device.info.name);
  EXPECT_THAT(names, ElementsAre("a", "b", "cuda"));
}

TEST(PhysicalDevices, BeginWithTheGpus) {
  Strings names;
  for (const AvailableDevice& device :
       physicalDevices({{{.name = "cpu", .isCpu = true}}, {{.name = "b"}}, {{.name = "a"}}}))
    names.push_back(device.info.name);
  EXPECT_THAT(names, ElementsAre("b", "a", "cpu"));
}

TEST(ScreenVerdict, AWrongCellOfMemoryIsNotBlamedOnItsReader) {
  const std::vector<GroupResult> groups{{0, 7}, {1, 7}, {2, 8}};
  const Judgement judgement = judge(groups, 7, /*blamesUnits=*/false);
  EXPECT_TRUE(judgement.unexplained);
  EXPECT_EQ(judgement.units.at(2).wrong, 0);
}

class ScreenCommand : public testing::Test {
 protected:
  SubprocessResult runScreen(const Strings& options, const EnvironmentChanges& environment = {}) {
    return runTwofold(Strings{"screen", "--seconds", "0", "--json", json, "--log", log,
                              "--quarantine", quarantine} +
                          options,
                      environment);
  }
  Json screened() const { return Json::parse(readFile(json))["screened"][0]; }
  Strings events() const {
    Strings names;
    for (const std::string& line : split(readFile(log), "\n"))
      names.push_back(Json::parse(line)["event"]);
    return names;
  }

  TemporaryDirectory directory;
  std::string json = directory.path() / "screen.json";
  std::string log = directory.path() / "events.jsonl";
  std::string quarantine = directory.path() / "quarantine.json";
};

TEST_F(ScreenCommand, PassesASoundDeviceAndNamesAUnitMadeWrong) {
  SubprocessResult result = runScreen({"--device", "0"});
  ASSERT_EQ(result.status, 0) << result.output << result.errors;
  EXPECT_THAT(result.output, HasSubstr("pass: unit"));
  EXPECT_THAT(events(), ElementsAre("device_opened", "screen_finished"));
  EXPECT_FALSE(std::filesystem::exists(quarantine));

  const uint32_t unit = screened()["units"].back();
  const std::string uuid = screened()["uuid"];
  result = runScreen({"--device", "0", "--fault", formatted("unit={},bit=63", unit)});
  ASSERT_EQ(result.status, 86) << result.output << result.errors;
  EXPECT_THAT(result.output, HasSubstr(formatted("fail: unit {} gave wrong results", unit)));
  const Json device = screened();
  EXPECT_EQ(device["bad_units"], Json::array({unit}));
  for (const Json& work : device["work"]) {
    const bool testsUnits = work["unavailable"].is_null() && work["name"] != "device-memory";
    EXPECT_EQ(work["disagreements"].size(), testsUnits ? 1 : 0) << work;
  }
  EXPECT_THAT(events(), testing::Contains("unit_disagreed"));
  const Json entry = Json::parse(readFile(quarantine))["quarantine"][uuid]["units"][0];
  EXPECT_EQ(entry["unit"], unit);
  EXPECT_THAT(entry["reason"].get<std::string>(), HasSubstr("--fault"));
}

TEST_F(ScreenCommand, AFaultThatNeverFiresIsAnError) {
  const SubprocessResult result = runScreen({"--device", "0", "--fault", "unit=4095"});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("never fired"));
}

TEST_F(ScreenCommand, RefusesBadInputBeforeItStarts) {
  expectRefusal(runScreen({"--fault", "bit=3"}), 125, "unit=U");
  expectRefusal(runScreen({"--device", "no such"}), 125, "there is no device");
  expectRefusal(runTwofold({"screen", "--json", json + "/below"}), 125, "cannot write");
  expectRefusal(runTwofold({"screen", "--log", log + "/below"}), 125, "cannot write");
  replaceFile(quarantine, "{");
  expectRefusal(runScreen({}), 125, "not JSON");
}

#ifdef FAKE_CUDA_DIRECTORY
// The fake driver claims sm_90, and ptxas accepts the tensor work, but nothing there can run it.
TEST_F(ScreenCommand, OnCudaWorkThatTheDriverRefusesIsUntested) {
  const EnvironmentChanges fake{{"LD_LIBRARY_PATH", FAKE_CUDA_DIRECTORY},
                                {"FAKE_CUDA_PTXAS", PTXAS}};
  SubprocessResult result = runScreen({"--device", "CUDA"}, fake);
  ASSERT_EQ(result.status, 87) << result.output << result.errors;
  EXPECT_EQ(screened()["uuid"], "GPU-66616b65-0000-0000-0000-000000000000");
  for (const char* work : {"integer", "fp32", "fp64", "shared-memory", "division", "device-memory"})
    EXPECT_THAT(result.output, ContainsRegex(formatted("{} +1 +16 +8 +ok\n", work)));
  EXPECT_THAT(result.output, ContainsRegex("tensor-int8[^\n]*units 0-7 untested; stopped: cu"));
  EXPECT_THAT(screened()["bad_units"], IsEmpty());

  result = runScreen({"--device", "CUDA", "--fault", "unit=5"}, fake);
  EXPECT_EQ(result.status, 86) << result.output << result.errors;
  EXPECT_EQ(screened()["bad_units"], Json::array({5}));
}
#endif

}  // namespace
}  // namespace twofold::test
