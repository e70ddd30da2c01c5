// A wrong command line gets one clear line and the documented status.
#include "cli/refusal.h"
#include "support/files.h"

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

TEST(Usage, EachCommandHasHelp) {
  for (const std::string command : {"run", "compile", "devices", "bench", "schedule"}) {
    const SubprocessResult result = runTwofold({command, "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, testing::HasSubstr(command + " [OPTIONS]"));
  }
}

}  // namespace
}  // namespace twofold::test
