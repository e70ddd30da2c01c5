// A wrong command line gets one clear line and the documented status.
#include "cli/refusal.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

TEST(Usage, MissingProgram) {
  expectRefusal(runProtected({"--require-all"}, {"no-such-program"}), 127,
                "cannot run 'no-such-program'");
}

TEST(Usage, ProgramThatIsNotExecutable) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "text";
  replaceFile(file, "text");
  expectRefusal(runProtected({}, {file}), 126, "cannot run '" + file + "'");
}

TEST(Usage, WrongOptionsKeepTheProgramFromRunning) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"--frobnicate"}, "--frobnicate"},
      {{"--scheme", "thrice"}, "unknown scheme 'thrice'; choose from diverse"},
      {{"--placement", "anywhere"}, "unknown placement 'anywhere'"},
      {{"--fault", "colour=red"}, "'colour=red' is not part of a fault"},
      {{"--fault", "replica=2"}, "must be a number from 0 to 1"},
      {{"--fault", ""}, "the fault is empty"},
      {{"--mirror-limit", "much"}, "--mirror-limit"},
      {{"--mirror-limit", "-1"}, "--mirror-limit"},
      {{"--deadline", "0"}, "--deadline is '0', but must be a number from 1"},
      {{"--log", ""}, "--log: the file name is empty"},
      {{"--rules", "none xor 1 k"}, "--rules"},
      {{"--report", "/dev/null/record.json"}, "/dev/null/record.json"},
      {{"--report", ""}, "--report"},
      {{"--report"}, "--report"}};
  for (const auto& [options, text] : cases) {
    SCOPED_TRACE(text);
    expectRefusal(runTwofold(Strings{"run"} + options + Strings{"--", "echo", "ran"}), 125, text);
  }
}

TEST(Usage, MissingOrUnknownCommand) {
  expectRefusal(runTwofold({}), 125, "no command");
  expectRefusal(runTwofold({"frobnicate"}), 125, "frobnicate");
  expectRefusal(runTwofold({"run"}), 125, "no program to run");
  expectRefusal(runTwofold({"run", "--"}), 125, "no program to run");
}

TEST(Usage, EachCommandHasHelpWithAnExampleAndIsInTheManPage) {
  const std::string page = runTwofold({"generate", "man"}).output;
  for (const std::string command :
       {"run", "watch", "status", "inject", "report", "screen", "schedule", "govern", "compile",
        "devices", "bench", "generate"}) {
    const SubprocessResult result = runTwofold({command, "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, testing::HasSubstr(command + " [OPTIONS]"));
    EXPECT_THAT(result.output, testing::ContainsRegex("Example: .*twofold " + command));
    EXPECT_THAT(page, testing::HasSubstr(".SS twofold " + command + "\n"));
  }
  EXPECT_THAT(runTwofold({"--version"}).output, testing::MatchesRegex("twofold [0-9.]+\n"));
  expectRefusal(runTwofold({"generate", "csh"}), 125, "choose from man, bash");
}

TEST(Usage, BenchHasHelpButCannotRunWithoutItsProgram) {
  const TemporaryDirectory prefix;
  const std::filesystem::path twofold = prefix.path() / "bin/twofold";
  std::filesystem::create_directory(twofold.parent_path());
  std::filesystem::copy_file(installedFile("bin/twofold"), twofold);
  EXPECT_THAT(run({{twofold, "bench", "--help"}}).output, testing::HasSubstr("--suite"));
  expectRefusal(run({{twofold, "bench", "--quick"}}), 125, "bin/twofold-bench is missing");
}

TEST(Levels, QuietHidesOnlyGoodNews) {
  EXPECT_EQ(runProtected({"--quiet"}, client({"InPlace"})).errors, "");
  EXPECT_THAT(runProtected({"-q", "--scheme", "none"}, client({"InPlace"})).errors,
              testing::HasSubstr("NOTHING WAS CHECKED"));
  EXPECT_THAT(runProtected({"-q", "--checkpoint", "--fault", "bit=1"}, client({"InPlace"})).errors,
              testing::HasSubstr("1 fault was recovered"));
}

TEST(Levels, VerboseShowsTheWayIn) {
  EXPECT_THAT(runProtected({"--verbose"}, client({"InPlace"})).errors,
              testing::AllOf(testing::HasSubstr("twofold: LD_PRELOAD="),
                             testing::HasSubstr("twofold: using "),
                             testing::HasSubstr("twofold: kernel advance: ")));
}

TEST(Colour, IsOnlyForATerminalWithoutNoColor) {
  const auto onTerminal = [](const char* noColor) {
    return run({{"script", "--quiet", "--command", "\"$TWOFOLD\" run -- true", "/dev/null"},
                {{"TWOFOLD", installedFile("bin/twofold")},
                 {"TERM", "xterm"},
                 {"NO_COLOR", noColor}}})
        .output;
  };
  EXPECT_THAT(onTerminal(""), testing::StartsWith("\033[1;33mtwofold: NOTHING WAS CHECKED"));
  EXPECT_THAT(onTerminal("1"), testing::StartsWith("twofold: NOTHING WAS CHECKED"));
  EXPECT_THAT(runTwofold({"run", "--", "true"}, {{"TERM", "xterm"}}).errors,
              testing::StartsWith("twofold: "));
}

}  // namespace
}  // namespace twofold::test
