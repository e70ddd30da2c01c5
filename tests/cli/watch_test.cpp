// What `twofold watch` takes, what it hands to the program, and how it ends.
#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

TEST(Watch, CountsEveryLaunchInARecordThatReportShows) {
  const TemporaryDirectory directory;
  const std::string record = directory.path() / "record.json";
  const Strings watch =
      Strings{"watch", "--allow-unchecked", "--report", record, "--"} + client({"InPlace"});
  ASSERT_EQ(runTwofold(watch).status, 0);
  EXPECT_THAT(readFile(record), AllOf(HasSubstr(R"("kind": "watch")"), HasSubstr(R"("total": 3)"),
                                      HasSubstr(R"("reason_code": "not_sampled")"),
                                      HasSubstr(R"("policy": "continue")")));
  EXPECT_THAT(runTwofold({"report", record}).output, HasSubstr(" of 3 launches"));
  EXPECT_EQ(runTwofold({"watch", "--allow-unchecked", "--report", record, "true"}).status, 0);
}

TEST(Watch, ThatComparedNothingIsNoPass) {
  const SubprocessResult result = runTwofold({"watch", "--", "true"});
  EXPECT_EQ(result.status, 87);
  EXPECT_THAT(result.errors, HasSubstr("NOTHING WAS CHECKED"));
  EXPECT_EQ(runTwofold({"watch", "--", "sh", "-c", "exit 3"}).status, 3);
}

TEST(Watch, LeavesAllocatorsCubinsAndThreadsAlone) {
  const Strings show{"--", "sh", "-c",
                     "echo $XLA_PYTHON_CLIENT_PREALLOCATE$CUPY_CACHE_DIR:$POCL_AFFINITY"};
  EXPECT_EQ(runTwofold(Strings{"watch"} + show, {{"POCL_AFFINITY", std::nullopt}}).output, ":0\n");
  EXPECT_EQ(runTwofold(Strings{"watch"} + show, {{"POCL_AFFINITY", "1"}}).output, ":1\n");
}

TEST(Watch, RefusesAQuarantineListThatCouldNeverBeWritten) {
  const TemporaryDirectory directory;
  const SubprocessResult result =
      runTwofold({"watch", "--quarantine", directory.path() / "no/list.json", "--", "true"});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("there is no folder"));
}

TEST(Watch, MakesAPrivateFolderForCases) {
  const TemporaryDirectory directory;
  const fs::path cases = directory.path() / "cases";
  EXPECT_EQ(runTwofold({"watch", "--save-cases", fs::relative(cases), "--", "sh", "-c",
                        R"(cd / && realpath "$TWOFOLD_SAVE_CASES")"})
                .output,
            fs::canonical(directory.path()).string() + "/cases\n");
  EXPECT_EQ(fs::status(cases).permissions(), fs::perms::owner_all);
}

TEST(Watch, RefusesWrongOptionsBeforeTheProgramRuns) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"--budget", "1"}, "must be a percentage"},
      {{"--scratch", "0"}, "leaves no room"},
      {{"--on-mismatch", "recover"}, "choose from continue, stop"},
      {{"--scheme", "twice"}, "--scheme"},
      {{"--save-cases", "/dev/null"}, "cannot write into /dev/null: Not a directory"}};
  for (const auto& [options, text] : cases) {
    SCOPED_TRACE(text);
    expectRefusal(runTwofold(Strings{"watch"} + options + Strings{"--", "echo", "ran"}), 125, text);
  }
}

}  // namespace
}  // namespace twofold::test
