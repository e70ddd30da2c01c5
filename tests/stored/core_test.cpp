#include "report/json.h"
#include "report/record_set.h"
#include "stored/stored_files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Two of its launches can be protected, and one cannot.
const Strings kClient{"--", "cuda_client", "Cooperative"};
const Strings kPermanentFault{"--checkpoint", "--fault", "unit=2,launch=all"};
const Strings kScreen{"screen", "--device", "CUDA", "--seconds", "0", "--fault", "unit=5,bit=3"};

// The records name the client without a path.
SubprocessResult runWithClient(const Strings& arguments, EnvironmentChanges environment = {}) {
  const std::string path = installedFile("tests").string() + ":" + environmentValue("PATH").value();
  environment["PATH"] = path;
  return runTwofold(arguments + kClient, environment);
}

void screenWith(const Strings& arguments) {
  const SubprocessResult result =
      runTwofold(kScreen + arguments, {{"FAKE_CUDA_PTXAS", std::nullopt}});
  ASSERT_EQ(result.status, 86) << result.errors;
}

TEST_F(StoredFiles, ARunRecordOpensWhole) {
  const RunOutcome outcome = readRecords({stored("run.json")}).runs.at(0).outcome;
  expectKept(readJson(stored("run.json")), Json::parse(toJson(outcome)));
  EXPECT_THAT(outcome.record.faults.at(0).quarantined, ElementsAre(2));

  const SubprocessResult report =
      runTwofold({"report", stored("run.json"), "--html", fresh("page")});
  EXPECT_THAT(report.output,
              AllOf(HasSubstr("2 of 3 launches protected"), HasSubstr("it is a cooperative launch"),
                    HasSubstr("1 fault was recovered"), HasSubstr("quarantined: unit 2")));
  EXPECT_THAT(readFile(fresh("page")), HasSubstr("unit 2 gives the same wrong answer"));
}

TEST_F(StoredFiles, ACampaignRecordOpensWhole) {
  for (const std::string& file : {stored("campaign-shard-0.json"), stored("campaign-shard-1.json")})
    expectKept(readJson(file), Json::parse(toJson(readRecords({file}).campaigns.at(0).record)));
}

TEST_F(StoredFiles, NoReportPassesBesideAScreenThatHasFoundABadUnit) {
  ASSERT_EQ(runWithClient({"run", "--report", fresh("run.json")}).status, 0);
  Json screen = readJson(stored("screen.json"));
  screen["planted_fault"] = nullptr;
  replaceFile(fresh("screen.json"), screen.dump());
  const auto judgeWith = [&](const std::string& file) {
    return runTwofold({"report", "--verdict-within", "600s", fresh("run.json"), file}).output;
  };
  EXPECT_THAT(judgeWith(stored("screen.json")), HasSubstr("all together: PASSED"));
  EXPECT_THAT(judgeWith(fresh("screen.json")), HasSubstr("all together: FAILED"));
}

TEST_F(StoredFiles, ShardsMerge) {
  const SubprocessResult result =
      runTwofold({"report", stored("campaign-shard-0.json"), stored("campaign-shard-1.json"),
                  "--json", fresh("merged.json")});
  ASSERT_EQ(result.status, 0) << result.errors;
  expectKept({{"complete", true},
              {"outcomes", {{"masked", 7}, {"detected", 4}, {"crash", 1}, {"sdc", 0}}}},
             readJson(fresh("merged.json")));
}

Strings resumption(const std::string& file) {
  return {"inject", "--allow-uncontained", "--trials", "12", "--seed", "7", "--report", file};
}

// Its cooperative launch got no faults, and now gets flips.
TEST_F(StoredFiles, ACampaignIsNotMixedWithTrialsThatAreDrawnFromOtherLaunches) {
  const std::string file = copyOf("campaign-shard-0.json");
  const SubprocessResult result = runWithClient(resumption(file));
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("their workloads differ"));
  EXPECT_EQ(readFile(file), readFile(stored("campaign-shard-0.json")));
}

// Without partitions its cooperative launch runs once, as it did when the file was written.
TEST_F(StoredFiles, ACampaignResumes) {
  const std::string file = copyOf("campaign-shard-0.json");
  const Json before = readJson(file);
  const SubprocessResult result =
      runWithClient(resumption(file), {{"FAKE_CUDA_GREEN_CONTEXTS", "0"}});
  ASSERT_EQ(result.status, 0) << result.errors;
  const Json after = readJson(file);
  EXPECT_EQ(after.at("complete"), true);
  ASSERT_EQ(before.at("trials").size(), 6);
  // A trial that ran again would have another time to its verdict.
  for (const Json& trial : before.at("trials"))
    expectKept(trial, after.at("trials").at(trial.at("number").get<size_t>()));
}

TEST_F(StoredFiles, AQuarantineListKeepsItsUnitsOut) {
  const ProtectedRun result =
      runProtected(kPermanentFault + Strings{"--quarantine", copyOf("quarantine.json")},
                   {installedFile("tests/cuda_client"), "InPlace"});
  EXPECT_EQ(result.verdict, "checked") << result.errors;
  EXPECT_THAT(result.kernels.at(0).units,
              AllOf(areDisjoint(), Each(Not(Contains(testing::AnyOf(2, 5))))));
}

TEST_F(StoredFiles, AQuarantineListGrows) {
  const std::string file = copyOf("quarantine.json");
  runWithClient({"run", "--checkpoint", "--fault", "unit=0,launch=all", "--quarantine", file});
  const Json list = readJson(file);
  expectKept(readJson(stored("quarantine.json")), list);
  EXPECT_EQ(list.at("quarantine").front().at("units").at(2).at("unit"), 0);
}

// Only other programs read the event log and a screen's result, so today's must say what those did.
TEST_F(StoredFiles, AnEventLogGoesOnWithTheSameKeys) {
  const std::string file = copyOf("events.jsonl");
  const std::string before = readFile(file);
  ASSERT_EQ(runWithClient(Strings{"run", "--log", file} + kPermanentFault).status, 0);
  screenWith({"--log", file});
  ASSERT_THAT(readFile(file), testing::StartsWith(before));
  const Strings old = split(before, "\n");
  Strings added = split(readFile(file).substr(before.size()), "\n");
  // That release had no such work.
  ASSERT_EQ(std::erase_if(added,
                          [](const std::string& line) {
                            return Json::parse(line).value("work", "") == "division";
                          }),
            1);
  ASSERT_EQ(added.size(), old.size());
  for (size_t line = 0; line < old.size(); ++line) {
    expectKept(
        Json::parse(old[line]), Json::parse(added[line]),
        {"time", "pid", "description", "resolution", "seconds_to_verdict", "seconds_to_recovery"});
  }
}

TEST_F(StoredFiles, AScreensResultHasTheSameKeys) {
  screenWith({"--json", fresh("screen.json")});
  expectKept(readJson(stored("screen.json")), readJson(fresh("screen.json")), {"seconds", "error"});
}

}  // namespace
}  // namespace twofold::test
