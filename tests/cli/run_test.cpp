// What `twofold run` reports, and how it ends.
#include <csignal>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

TEST(Run, SummarisesOnStderr) {
  const ProtectedRun result = runProtected({"--require-all"}, client({"InPlace"}));
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "");
  EXPECT_EQ(result.verdict, "checked");
  EXPECT_THAT(result.errors, testing::ContainsRegex("advance +3 "));
  EXPECT_THAT(result.errors,
              EndsWith("twofold: 3 of 3 launches protected (scheme diverse), no mismatch\n"));
}

TEST(Run, LeavesArgumentsOutputAndStatusAlone) {
  const ProtectedRun result = runProtected(
      {}, {"sh", "-c", R"(printf '%s|' "$@"; exit 3)", "sh", "--help", "--", "", "a b", "[x,y]"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.programStatus, 3);
  EXPECT_EQ(result.output, "--help|--||a b|[x,y]|");
}

TEST(Run, NeedsNoSeparatorBeforeTheCommand) {
  const SubprocessResult result =
      runTwofold({"run", "--allow-unchecked", "echo", "--scheme", "--", "x"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "--scheme -- x\n");
}

TEST(Run, ThatCheckedNothingIsNoPass) {
  const ProtectedRun result = runProtected({}, {"true"});
  EXPECT_EQ(result.status, 87);
  EXPECT_EQ(result.programStatus, 0);
  EXPECT_EQ(result.verdict, "nothing_checked");
  EXPECT_THAT(result.errors, HasSubstr("NOTHING WAS CHECKED"));
  EXPECT_THAT(result.errors, Not(HasSubstr("no mismatch")));
  EXPECT_EQ(runProtected({}, {"false"}).status, 1);
  EXPECT_EQ(runProtected({"--require-all"}, {"true"}).status, 87);
}

TEST(Run, ThatWasAllowedToCheckNothingHasTheProgramsStatus) {
  for (const auto& [options, command] : {std::pair{Strings{"--allow-unchecked"}, Strings{"true"}},
                                         {{"--scheme", "none"}, client({"InPlace"})}}) {
    const ProtectedRun result = runProtected(options, command);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.verdict, "nothing_checked");
    EXPECT_THAT(result.errors, HasSubstr("NOTHING WAS CHECKED"));
    EXPECT_THAT(result.errors, Not(HasSubstr("no mismatch")));
  }
  EXPECT_EQ(runProtected({"--scheme", "none", "--require-all"}, client({"InPlace"})).status, 87);
}

TEST(Run, SaysThatReplicasSharedAUnit) {
  const ProtectedRun result = runProtected({"--placement", "same"}, client({"InPlace"}));
  EXPECT_THAT(result.errors, HasSubstr("(scheme diverse, but the replicas shared a unit)"));
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("the replicas shared a unit")));
}

TEST(Run, ThatCheckedOnlyAPartSaysSo) {
  const ProtectedRun result = runProtected({"--require-all"}, client({"UsedAtomicResult"}));
  EXPECT_EQ(result.status, 87);
  EXPECT_EQ(result.programStatus, 0);
  EXPECT_EQ(result.verdict, "partly_checked");
  EXPECT_THAT(result.errors, HasSubstr("1 NOT checked"));
  EXPECT_THAT(result.errors, testing::ContainsRegex("drawTickets +1 +it depends on"));
}

TEST(Record, IsWrittenWhenTheProgramCrashesOrIsKilled) {
  for (const int signal : {SIGABRT, SIGKILL}) {
    const ProtectedRun result = runProtected({}, client({"DieOfSignal", std::to_string(signal)}));
    EXPECT_EQ(result.status, 128 + signal);
    EXPECT_EQ(result.programStatus, 128 + signal);
    EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 1)));
    EXPECT_THAT(result.errors,
                HasSubstr("the program ended with status " + std::to_string(128 + signal)));
  }
}

TEST(Record, IsWrittenWhenTwofoldIsTerminated) {
  const ProtectedRun result =
      runProtected({}, Strings{"sh", "-c", R"("$@"; kill -TERM $PPID & exec sleep 60)", "sh"} +
                           client({"InPlace"}));
  EXPECT_EQ(result.status, 128 + SIGTERM);
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
}

TEST(Record, IsIncompleteWhenTwofoldIsKilled) {
  const TemporaryDirectory directory;
  const std::string report = directory.path() / "record.json";
  ASSERT_EQ(runTwofold(Strings{"run", "--report", report, "--"} + client({"InPlace"})).status, 0);
  ASSERT_THAT(readFile(report), HasSubstr(R"("verdict": "checked")"));
  const SubprocessResult result =
      runTwofold({"run", "--report", report, "--", "sh", "-c", "kill -KILL $PPID"},
                 {{"TMPDIR", directory.path()}});
  EXPECT_EQ(result.status, 128 + SIGKILL);
  EXPECT_THAT(readFile(report), HasSubstr(R"("verdict": "incomplete")"));
}

TEST(Record, LeavesAFileThatTheProgramWroteInItsPlace) {
  const TemporaryDirectory directory;
  const std::string report = directory.path() / "out.json";
  const SubprocessResult result =
      runTwofold({"run", "--report", report, "--", "sh", "-c", R"(echo mine > "$OUTPUT")"},
                 {{"OUTPUT", report}});
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(readFile(report), "mine\n");
  EXPECT_THAT(readFile(report + ".record.json"), HasSubstr("nothing_checked"));
}

TEST(Record, OnARedirectedStreamFollowsTheProgramsOutput) {
  const TemporaryDirectory directory;
  const std::string log = directory.path() / "log";
  run({.command = {"sh", "-c", R"("$0" run --report /dev/stdout -- echo hello > "$1")",
                   installedFile("bin/twofold"), log}});
  EXPECT_THAT(readFile(log), testing::StartsWith("hello\n{"));
  EXPECT_THAT(readFile(log), Not(HasSubstr("incomplete")));
}

TEST(Record, ListsLaunchesThatTheProgramDidNotWaitFor) {
  const ProtectedRun result = runProtected({}, client({"ExitWithoutWaiting"}));
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.kernels,
              ElementsAre(listed("advance", 1), listed("advance", 1, "ended before")));
}

}  // namespace
}  // namespace twofold::test
