// `twofold inject` on unmodified programs.
#include <fstream>

#include <nlohmann/json.hpp>

#include "cli/refusal.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const Strings kProgram = client({"InPlace"});

class Inject : public testing::Test {
 protected:
  std::string file(const char* name) const { return directory_.path() / name; }

  static Strings line(const Strings& options, const Strings& command = kProgram) {
    return Strings{"inject", "--scheme", "none", "--seed", "3"} + options + Strings{"--"} + command;
  }

  json campaign(const char* name, const Strings& options, const Strings& command = kProgram) {
    last = runTwofold(line(options + Strings{"--report", file(name)}, command));
    EXPECT_EQ(last.status, 0) << last.errors;
    EXPECT_EQ(last.output, "");
    EXPECT_FALSE(std::filesystem::exists(file(name) + ".trials"));
    return json::parse(readFile(file(name)));
  }

  SubprocessResult last;

 private:
  TemporaryDirectory directory_;
};

TEST_F(Inject, CountsSilentCorruptionsThatProtectionPrevents) {
  const json bare = campaign("none.json", {"--trials", "12"}).at("outcomes");
  EXPECT_GE(bare.at("sdc"), 3);
  EXPECT_THAT(last.errors, HasSubstr("12 of 12 trials done"));
  ASSERT_EQ(runTwofold(Strings{"inject", "--scheme", "diverse-full", "--checkpoint", "--trials",
                               "12", "--report", file("full.json"), "--"} +
                       kProgram)
                .status,
            0);
  const json full = json::parse(readFile(file("full.json"))).at("outcomes");
  EXPECT_EQ(full.at("sdc"), 0);
  EXPECT_GE(full.at("recovered").get<int>() + full.at("detected").get<int>(), 1);
}

TEST_F(Inject, PassesOnlyIfTheIntervalEndsBelowTheLimit) {
  const auto judge = [&](const Strings& options) {
    return runTwofold(
        Strings{"inject", "--scheme", "diverse-full", "--checkpoint", "--report", file("c.json")} +
        options + Strings{"--"} + kProgram);
  };
  const SubprocessResult enough = judge({"--max-escapes", "40%"});
  EXPECT_EQ(enough.status, 0) << enough.errors;
  EXPECT_THAT(enough.errors,
              HasSubstr("needs 6 activated faults without an escape; the campaign has 7"));
  EXPECT_THAT(enough.errors, testing::EndsWith("PASSED\n"));
  EXPECT_EQ(json::parse(readFile(file("c.json"))).at("criteria").at("passed"), true);

  const SubprocessResult tooFew = judge({"--max-escapes", "0.001", "--trials", "7"});
  EXPECT_EQ(tooFew.status, 1);
  EXPECT_THAT(tooFew.errors, HasSubstr("already holds 7 of these 7 trials"));
  EXPECT_THAT(tooFew.errors, HasSubstr("it takes 3,838 activated faults"));
  EXPECT_EQ(judge({"--verdict-within", "0.001us", "--trials", "7"}).status, 1);
}

TEST_F(Inject, FailsForAKernelThatARuleSwitchesOffUnlessThatIsAccepted) {
  const std::string rules =
      "[[kernel]]\nmatch = 'gradient'\nscheme = 'none'\n"
      "[[kernel]]\nmatch = 'blur'\nscheme = 'twice'\n";
  const auto judge = [&](const std::string& config) {
    replaceFile(file("rules.toml"), config);
    return runTwofold({"inject", "--config", file("rules.toml"), "--max-escapes", "99.9%",
                       "--trials", "4", "--report", file("c.json"), "--",
                       installedFile("bin/edge-pipeline")});
  };
  const SubprocessResult bare = judge(rules);
  EXPECT_EQ(bare.status, 1);
  EXPECT_THAT(bare.errors, HasSubstr("NOT met: kernel gradient ran unprotected"));
  EXPECT_THAT(bare.errors, testing::ContainsRegex("blur +4 +twice"));
  EXPECT_EQ(runTwofold({"report", file("c.json"), "--max-escapes", "99.9%"}).status, 1);

  const SubprocessResult accepted =
      judge(rules + "[[accept]]\nmatch = 'gradient'\nbecause = 'it is only shown'\n");
  EXPECT_EQ(accepted.status, 0) << accepted.errors;
  ASSERT_EQ(runTwofold({"report", file("c.json"), "--html", file("page.html")}).status, 0);
  EXPECT_THAT(readFile(file("page.html")),
              testing::AllOf(HasSubstr("2 kernels ran under another scheme, or none"),
                             HasSubstr("accepted: it is only shown")));
}

TEST_F(Inject, RunsMoreTrialsOfFaultsThatOftenChangeNothing) {
  last = runTwofold(line({"--max-escapes", "40%", "--model", "permanent"}, {"true"}));
  EXPECT_THAT(last.errors, HasSubstr("the campaign has 12 trials"));
}

TEST_F(Inject, KeepsTheFinishedCampaignThatItReplaces) {
  const json first = campaign("c.json", {"--trials", "2"});
  EXPECT_NE(campaign("c.json", {"--trials", "1"}), first);
  EXPECT_THAT(last.errors, HasSubstr("is now in " + file("c.json.previous")));
  EXPECT_EQ(json::parse(readFile(file("c.json.previous"))), first);
}

TEST_F(Inject, MeasuresABundleAndRefusesOneWithOtherCode) {
  const Strings bundle{"--bundle", file("kernels")};
  ASSERT_EQ(runProtected(bundle + Strings{"--freeze"}, kProgram).status, 0);
  const auto measure = [&](const Strings& options, const Strings& command = kProgram) {
    return runTwofold(Strings{"inject", "--trials", "4"} + options + Strings{"--"} + command);
  };
  ASSERT_EQ(measure(bundle + Strings{"--report", file("c.json")}).status, 0);
  const json record = json::parse(readFile(file("c.json")));
  EXPECT_EQ(record.at("bundle").at("path"), file("kernels"));
  EXPECT_EQ(record.at("injectable_launches"), 3);
  expectRefusal(measure(bundle, client({"OverwrittenByKernel"})), 125, "not in the bundle");

  const char* change =
      R"(cd "$0"; for f in *.cl; do echo >>"$f"; done; sha256sum format *.cl *.json >SHA256SUMS)";
  ASSERT_EQ(run({{"sh", "-c", change, file("kernels")}}).status, 0);
  expectRefusal(measure(bundle), 125, "would measure other code");
}

TEST_F(Inject, NamesTheSourceLineThatAFaultHit) {
  const json trials =
      campaign("c.json", {"--trials", "6"}, {installedFile("bin/edge-pipeline")}).at("trials");
  size_t withLine = 0;
  for (const json& trial : trials) {
    const std::string line = trial.at("source_line");
    EXPECT_THAT(line, testing::MatchesRegex("(program.cl:[1-9][0-9]?)?"));
    withLine += line.empty() ? 0 : 1;
  }
  EXPECT_GE(withLine, 4U);
}

TEST_F(Inject, ShardsAndReplaysGiveWhatTheWholeCampaignGives) {
  const json whole = campaign("whole.json", {"--trials", "6"});
  campaign("0.json", {"--trials", "6", "--shard", "0/2"});
  campaign("1.json", {"--trials", "6", "--shard", "1/2"});
  ASSERT_EQ(
      runTwofold({"report", file("0.json"), file("1.json"), "--json", file("both.json")}).status,
      0);
  EXPECT_EQ(json::parse(readFile(file("both.json"))).at("outcomes"), whole.at("outcomes"));
  const std::string outcome = whole.at("trials").at(4).at("outcome");
  EXPECT_THAT(runTwofold(line({"--replay", "4"})).errors, HasSubstr("trial 4: " + outcome));
}

TEST_F(Inject, ResumesAfterAKillAndRefusesToOverwriteTheFinishedTrials) {
  // Its sixth run, which is the fourth trial, kills the campaign.
  const Strings command =
      Strings{"sh", "-c",
              R"sh(echo >>"$0"; [ "$(wc -l <"$0")" != 6 ] || kill -9 $PPID; exec "$@")sh",
              file("runs")} +
      kProgram;
  const Strings options{"--trials", "5", "--jobs", "1"};
  const Strings report{"--report", file("c.json")};
  ASSERT_EQ(runTwofold(line(options + report, command)).status, 128 + 9);
  std::ofstream(file("c.json.trials"), std::ios::app) << R"({"number": 3, "outc)";
  expectRefusal(runTwofold(line(Strings{"--trials", "9"} + report, command)), 125,
                "part of another campaign");
  EXPECT_EQ(campaign("c.json", options, command).at("complete"), true);
  EXPECT_THAT(last.errors, HasSubstr("already holds 3 of these 5 trials"));
}

TEST_F(Inject, ReusesNoTrialOfOtherCode) {
  json record = campaign("c.json", {"--trials", "2"});
  campaign("c.json", {"--trials", "2"});
  EXPECT_THAT(last.errors, HasSubstr("already holds 2"));
  const Strings other = client({"LinkedProgram"});
  EXPECT_NE(campaign("other.json", {"--trials", "1"}, other).at("identity").at("code"),
            record.at("identity").at("code"));
  std::string text = readFile(file("c.json"));
  const std::string code = record.at("identity").at("code");
  replaceFile(file("c.json"), text.replace(text.find(code), code.size(), "other"));
  campaign("c.json", {"--trials", "2"});
  EXPECT_THAT(last.errors, testing::Not(HasSubstr("already holds")));
}

TEST_F(Inject, FailsIfPartOfTheRunWasNotSeen) {
  const Strings options{"--trials", "4", "--max-escapes", "99.9%", "--scheme", "diverse-full"};
  const auto inject = [&](const char* script) {
    return runTwofold(Strings{"inject"} + options + Strings{"--", "sh", "-c", script, "sh"} +
                      kProgram);
  };
  EXPECT_EQ(inject(R"("$@")").status, 0);
  const SubprocessResult result = inject(R"("$@"; sleep 600 >/dev/null 2>&1 &)");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("(work that was not seen) got no faults"));
}

TEST_F(Inject, AFullDiskLosesNoFinishedTrial) {
  // From its fifth run on, the campaign's files cannot grow past the two trials that they hold.
  const Strings command = Strings{"sh", "-c",
                                  R"sh(echo >>"$0"; [ "$(wc -l <"$0")" != 5 ] ||
                   prlimit --pid $PPID --fsize="$(($(wc -c <"${0%runs}c.json.trials") + 20)):"; exec "$@")sh",
                                  file("runs")} +
                          kProgram;
  const Strings options{"--trials", "4", "--jobs", "1"};
  EXPECT_EQ(runTwofold(line(options + Strings{"--report", file("c.json")}, command)).status, 125);
  EXPECT_EQ(campaign("c.json", options, command).at("complete"), true);
  EXPECT_THAT(last.errors, HasSubstr("already holds 2 of these 4 trials"));
}

TEST_F(Inject, ACheckOrAToleranceDecidesInsteadOfEquality) {
  const Strings pipeline{installedFile("bin/edge-pipeline")};
  const Strings options{"--model", "memory", "--trials", "3"};
  const std::string failsLater =
      "echo >>" + file("checks") + "; [ $(wc -l <" + file("checks") + ") = 1 ]";
  EXPECT_EQ(campaign("a.json", options + Strings{"--check", "grep -q 'frame 4' && " + failsLater},
                     pipeline)
                .at("outcomes")
                .at("sdc"),
            3);
  EXPECT_EQ(campaign("b.json", options + Strings{"--tolerance", "1e-3"}, pipeline).at("complete"),
            true);
  expectRefusal(runTwofold(line({"--check", "false"})), 125, "fails the command of --check");
  expectRefusal(runTwofold(line({"--check", "./nowhere"})), 125, "./nowhere: not found");
}

TEST_F(Inject, NeedsACheckForResultsThatItCannotSee) {
  for (const auto& [scenario, cause] : {std::pair{"UnmappedHostPointer", "neither maps nor reads"},
                                        std::pair{"ReadBesideUserEvent", "user event is open"}}) {
    expectRefusal(runTwofold(line({}, client({scenario}))), 125, cause);
  }
  expectRefusal(runTwofold(line({}, client({"Images", "read"}))), 125, "reads an image");
  campaign("checked.json", {"--trials", "1", "--check", "true"}, client({"UnmappedHostPointer"}));
  campaign("mapped.json", {"--trials", "1"}, client({"HostPointers"}));
}

TEST_F(Inject, ReusesNoTrialThatAnotherScriptHasJudged) {
  const Strings options{"--trials", "2", "--check", "sh " + file("check.sh")};
  const auto judgeWith = [&](const char* script) {
    replaceFile(file("check.sh"), script);
    campaign("c.json", options);
    return last.errors;
  };
  judgeWith("true");
  EXPECT_THAT(judgeWith("true"), HasSubstr("already holds 2"));
  EXPECT_THAT(judgeWith("exit 0"), testing::Not(HasSubstr("already holds")));
}

// From its third run on, the program is slow whether it has a fault or not.
TEST_F(Inject, ARunThatIsMerelySlowIsNoHang) {
  campaign("warm.json", {"--trials", "1"});
  const Strings slow{"sh", "-c", R"(echo >>"$0"; [ $(wc -l <"$0") -le 2 ] || sleep 60; "$@")",
                     file("runs")};
  last = runTwofold(line({"--trials", "1", "--timeout", "10"}, slow + kProgram));
  EXPECT_EQ(last.status, 125);
  EXPECT_THAT(last.errors, HasSubstr("so did a run without a fault"));
}

TEST_F(Inject, JudgesTheTimeToAVerdictInARunWithoutTheInjectorToo) {
  runTwofold(Strings{"inject", "--trials", "6", "--verdict-within", "100s", "--report",
                     file("c.json"), "--"} +
             kProgram);
  json record = json::parse(readFile(file("c.json")));
  EXPECT_GT(record.at("fault_free_seconds_to_verdict"), 0);
  const Strings judge{"report", file("c.json"), "--verdict-within", "100s"};
  EXPECT_EQ(runTwofold(judge).status, 0);
  record["fault_free_seconds_to_verdict"] = 101;
  replaceFile(file("c.json"), record.dump());
  EXPECT_EQ(runTwofold(judge).status, 1);
}

TEST_F(Inject, AHighExitStatusIsNoSignalAndAKilledCheckIsNoVerdict) {
  const Strings countsItsErrors = Strings{"sh", "-c", R"("$@" || exit 130)", "sh"} + kProgram;
  EXPECT_GE(campaign("c.json", {"--trials", "6"}, countsItsErrors).at("outcomes").at("sdc"), 1);
  expectRefusal(runTwofold(line({"--check", "kill $$"})), 125, "killed before it decided");
}

TEST_F(Inject, AReferenceThatFailsVariesOrLaunchesNothingStopsIt) {
  expectRefusal(runTwofold(line({}, {"sh", "-c", "echo no input >&2; exit 3"})), 125,
                "fails, with status 3: no input");
  expectRefusal(runTwofold(line({}, {"true"})), 125, "launches no kernel");
  const Strings varying{"sh", "-c", R"([ -e "$0" ] && "$@"; touch "$0"; "$@")", file("ran")};
  expectRefusal(runTwofold(line({}, varying + kProgram)), 125, "varies");
  expectRefusal(runTwofold(line({}, {"/no/such/program"})), 125, "cannot start");
}

TEST_F(Inject, BadOptionsNameTheirCause) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"--model", "cosmic"}, "choose from transient, permanent, common-cause, memory"},
      {{"--trials", "0"}, "from 1 to 1000000"},
      {{"--trials", "-5"}, "from 1 to 1000000"},
      {{"--shard", "2/2"}, "from 0 to N-1"},
      {{"--tolerance", "-1"}, "not negative"},
      {{"--max-escapes", "5"}, "such as 0.1% or 0.001"},
      {{"--max-escapes", "nan"}, "such as 0.1% or 0.001"},
      {{"--max-escapes", "1e-9"}, "a campaign has 1,000,000 at most"},
      {{"--verdict-within", "100"}, "a time in s, ms or us"},
      {{"--bundle", file("none")}, "SHA256SUMS"},
      {{"--report", file("no/c.json")}, "cannot write"}};
  for (const auto& [options, cause] : cases) expectRefusal(runTwofold(line(options)), 125, cause);
}

TEST_F(Inject, RunsThatShareAFileDoNotSpoilEachOther) {
  const Strings exclusive{"flock", "--nonblock", file("lock")};
  const json record = campaign("c.json", {"--trials", "4"}, exclusive + kProgram);
  EXPECT_EQ(record.at("outcomes"),
            campaign("alone.json", {"--trials", "4", "--jobs", "1"}).at("outcomes"));
}

}  // namespace
}  // namespace twofold::test
