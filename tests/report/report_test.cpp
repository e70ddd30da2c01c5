// Records, their summaries, the page, and `twofold report`.
#include <algorithm>

#include <gmock/gmock.h>

#include "report/json.h"
#include "report/page/page.h"
#include "report/phrases.h"
#include "report/run_reader.h"
#include "report/summary.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using Strings = std::vector<std::string>;

constexpr const char* kPass = R"(class="verdict pass")";

// Of 70 trials, ten of each outcome.
CampaignRecord shard(uint64_t index = 0, uint64_t shards = 1) {
  CampaignRecord record{
      .identity = {.command = {"./app", "a b"},
                   .scheme = "diverse",
                   .placement = "auto",
                   .seed = ~uint64_t{0},
                   .trials = 70,
                   .judgedBy = "exact",
                   .workload = "abc"},
      .devices = {"gpu"},
      .launches = 3,
      .notInjected = {{.name = "sort", .launches = 2, .unprotectedReason = "no source"}}};
  for (uint64_t number = index; number < record.identity.trials; number += shards) {
    record.trials.push_back({.number = number,
                             .outcome = static_cast<Outcome>(number % kOutcomes),
                             .kernel = number < 14 ? "blur" : "gemm",
                             .buffer = "weights",
                             .site = "address",
                             .description = formatted("bit {}", number),
                             .secondsToVerdict = 0.25});
  }
  return record;
}

RunOutcome cleanRun() {
  return {.command = {"./app"},
          .scheme = "diverse",
          .programStatus = 0,
          .record = {.kernels = {{.name = "gemm",
                                  .scheme = "diverse",
                                  .device = "gpu",
                                  .launches = 3,
                                  .units = {{{0, 1}, {2, 5}}},
                                  .seconds = 0.75,
                                  .verdictLatency = Latency{0.002, 0.004},
                                  .twinGaps = {0, 1, 3}}},
                     .protectedLaunches = 3}};
}

RunOutcome runWithFault(bool recovered) {
  RunOutcome outcome = cleanRun();
  outcome.record.faults = {{.kind = "mismatch",
                            .kernel = "gemm",
                            .launch = 2,
                            .groups = {{4, 7}},
                            .units = {{{0}, {5}}},
                            .description = "they differ",
                            .device = "gpu",
                            .recovered = recovered,
                            .diagnosis = "permanent",
                            .quarantined = {5},
                            .resolution = "it follows unit 5",
                            .secondsToVerdict = 0.5,
                            .secondsToRecovery = 1.5}};
  return outcome;
}

RunOutcome partlyChecked(RunOutcome outcome) {
  outcome.record.kernels.push_back(
      {.name = "sort", .launches = 1, .unprotectedReason = "no source", .seconds = 0.25});
  outcome.record.unprotectedLaunches = 1;
  return outcome;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string pageOf(const RunOutcome& outcome) {
  return toHtml({.runs = {{"r.json", outcome}}}, "1");
}
std::string pageOf(const CampaignRecord& record) {
  return toHtml({.campaigns = {{{"c.json"}, record}}}, "1");
}

TEST(Rates, HaveWilsonIntervals) {
  EXPECT_NEAR(wilsonRate(81, 263)->low, 0.2553, 5e-5);
  EXPECT_NEAR(wilsonRate(81, 263)->high, 0.3662, 5e-5);
  EXPECT_NEAR(wilsonRate(0, 20)->high, 0.1611, 5e-5);
  EXPECT_EQ(wilsonRate(0, 20)->low, 0);
  EXPECT_EQ(wilsonRate(20, 20)->high, 1);
  EXPECT_FALSE(wilsonRate(0, 0));
}

TEST(Rates, AreNeverRoundedToNoneOrAll) {
  EXPECT_EQ(describeShare(2e-6), "0.00020%");
  EXPECT_EQ(describeShare(0.99998), "99.9980%");
  EXPECT_EQ(describeShare(0.25), "25.0%");
}

// Of 70 trials, 30 are recovered and the others masked.
CampaignRecord withoutEscapes() {
  CampaignRecord record = shard();
  record.notInjected.clear();
  for (Trial& trial : record.trials)
    trial.outcome = trial.number < 30 ? Outcome::Recovered : Outcome::Masked;
  return record;
}

CampaignRecord control() {
  CampaignRecord record = shard();
  record.identity.scheme = "none";
  return record;
}

TEST(Criteria, NeedTheFewestTrialsWhoseIntervalEndsBelowTheLimit) {
  EXPECT_EQ(trialsNeeded(0.001), 3838U);
  const uint64_t needed = trialsNeeded(0.01, 2);
  EXPECT_LE(wilsonRate(2, needed)->high, 0.01);
  EXPECT_GT(wilsonRate(2, needed - 1)->high, 0.01);
}

TEST(Criteria, RoundTheBoundUpAndSayHowManyTrialsItTakes) {
  CampaignRecord record = withoutEscapes();
  for (Trial& trial : std::span(record.trials).first(35)) trial.outcome = Outcome::NotActivated;
  record.criteria.maxEscapes = 0.0989;
  // No escape in 35 trials shows 9.8901%.
  EXPECT_EQ(assess(record).front().text,
            "the rate of silent corruption is at most 9.9%, and the limit is 9.89%; it takes 36 "
            "activated faults to show that, or about 72 trials");
}

TEST(Campaigns, SayHowManyFaultsHitTheProgramsOwnCode) {
  CampaignRecord record = withoutEscapes();
  EXPECT_THAT(summarise(record), HasSubstr("no fault is known to have hit"));
  for (Trial& trial : std::span(record.trials).first(20)) trial.sourceLine = "program.cl:3";
  for (const std::string& text : {summarise(record), pageOf(record)})
    EXPECT_THAT(text, AllOf(HasSubstr("20 of the 70 faults"), HasSubstr("0% (0% to 16.1%)")));
  for (Trial& trial : record.trials) trial.sourceLine = "program.cl:3";
  EXPECT_THAT(summarise(record), Not(HasSubstr("own code")));
}

TEST(Criteria, AreMetOnlyByAWholeCampaignWithinBothLimits) {
  const auto passes = [](CampaignRecord record, const Criteria& criteria) {
    record.criteria = criteria;
    return areAllMet(assess(parseCampaignRecord(toJson(record), "c.json")));
  };
  CampaignRecord record = withoutEscapes();
  // No escape in 70 trials shows 5.2%.
  EXPECT_TRUE(passes(record, {0.053, 0.25}));
  EXPECT_FALSE(passes(record, {0.051, 0.25}));
  EXPECT_FALSE(passes(record, {0.053, 0.24}));
  record.notInjected = shard().notInjected;
  EXPECT_FALSE(passes(record, {0.5}));
  record.notInjected.front().acceptedBecause = "it only sorts for display";
  EXPECT_TRUE(passes(record, {0.5}));
  record.trials.pop_back();
  EXPECT_FALSE(passes(record, {0.5}));
}

TEST(CampaignSummary, GivesTheShareOfCorruptingFaultsThatWereDetected) {
  EXPECT_THAT(summarise(shard()), HasSubstr("20 of 30 corrupting faults detected: 66.7%"));
  EXPECT_THAT(summarise(control()), Not(HasSubstr("corrupting")));
}

TEST(Page, LeadsWithTheProtectedCampaignAndNotItsControl) {
  CampaignRecord record = withoutEscapes();
  const auto page = [&] {
    return toHtml({.campaigns = {{{"none.json"}, control()}, {{"c.json"}, record}}}, "1");
  };
  const std::string measured = page();
  EXPECT_THAT(measured, AllOf(Not(HasSubstr("verdict fail")), Not(HasSubstr(kPass)),
                              HasSubstr("<strong>0 silent corruptions in 70"),
                              HasSubstr("Without protection there were 10 silent")));
  EXPECT_LT(measured.find("Campaign: transient faults under diverse"),
            measured.find("Control: transient"));
  record.criteria.maxEscapes = 0.1;
  EXPECT_THAT(page(), HasSubstr(kPass));
  record.criteria.maxEscapes = 0.01;
  EXPECT_THAT(page(), AllOf(HasSubstr("verdict fail"), HasSubstr("it takes 381 activated faults")));
}

TEST(Page, ShowsSourceLinesAndReasonsOfAcceptanceAsText) {
  CampaignRecord record = shard();
  record.trials.at(6).sourceLine = "<b>.cu:12";
  EXPECT_THAT(pageOf(parseCampaignRecord(toJson(record), "")),
              HasSubstr("blur at &lt;b&gt;.cu:12"));
  RunOutcome run = partlyChecked(cleanRun());
  run.record.kernels.back().acceptedBecause = "<i>known";
  EXPECT_THAT(pageOf(readRunRecord(JsonField::parse(toJson(run), ""))),
              AllOf(HasSubstr("accepted: &lt;i&gt;known"), Not(HasSubstr(kPass))));
}

TEST(CampaignJson, HasCountsAndRatesOverActivatedTrials) {
  const JsonField json = JsonField::parse(toJson(shard()), "");
  EXPECT_EQ(json["format"].count(), 1);
  EXPECT_EQ(json["kind"].text(), "campaign");
  EXPECT_TRUE(json["complete"].flag());
  for (const char* key :
       {"not_activated", "masked", "recovered", "detected", "crash", "hang", "sdc"})
    EXPECT_EQ(json["outcomes"][key].count(), 10) << key;
  EXPECT_EQ(json["rates"]["sdc"]["of"].count(), 60);
  EXPECT_EQ(json["rates"]["not_activated"]["of"].count(), 70);
  EXPECT_EQ(json["by_kernel"].elements().at(1)["outcomes"]["sdc"].count(), 2);
  EXPECT_EQ(json["by_buffer"].elements().at(0)["name"].text(), "weights");
}

TEST(CampaignJson, ReadsBackWholePartialAndEmpty) {
  for (const CampaignRecord& record : {shard(), shard(1, 3), shard(70)}) {
    const CampaignRecord read = parseCampaignRecord(toJson(record), "c.json");
    EXPECT_EQ(read.identity, record.identity);
    EXPECT_EQ(toJson(read), toJson(record));
  }
}

TEST(CampaignJson, KeepsItsIdentityWhenTheCommandIsNotUtf8) {
  CampaignRecord record = shard();
  record.identity.command = {"caf\xE9"};
  EXPECT_EQ(differenceBetween(parseCampaignRecord(toJson(record), "").identity, record.identity),
            "");
}

TEST(TrialLine, ReadsBackUnlessItIsCutShort) {
  const std::string line =
      toJsonLine({.number = 7, .outcome = Outcome::Hang, .description = "a\nb"});
  EXPECT_EQ(std::ranges::count(line, '\n'), 1);
  EXPECT_EQ(toJsonLine(parseTrialLine(line).value()), line);
  for (size_t size = 0; size + 1 < line.size(); ++size)
    EXPECT_FALSE(parseTrialLine(line.substr(0, size))) << size;
}

TEST(CampaignSummary, SaysWhatIsMissing) {
  EXPECT_THAT(summarise(shard()),
              AllOf(HasSubstr("10 silent corruptions in 60 activated faults: 16.7%"),
                    ContainsRegex("sort +2 +no source"), Not(HasSubstr("INCOMPLETE"))));
  EXPECT_THAT(summarise(shard(1, 40)),
              HasSubstr("INCOMPLETE: 2 of 70 trials, 68 missing (0,2-40,42-69)"));
  EXPECT_THAT(summarise(shard(0, kOutcomes)), HasSubstr("NOTHING WAS MEASURED"));
}

TEST(RunJson, ReadsBackWithItsVerdict) {
  RunOutcome stopped = cleanRun();
  stopped.record.stops = {"kernel blur is refused"};
  for (const auto& [outcome, verdict] : {std::pair{cleanRun(), "checked"},
                                         {runWithFault(true), "recovered"},
                                         {runWithFault(false), "fault"},
                                         {stopped, "stopped"},
                                         {partlyChecked(runWithFault(true)), "partly_checked"},
                                         {{}, "incomplete"}}) {
    const JsonField json = JsonField::parse(toJson(outcome), "");
    EXPECT_EQ(json["verdict"].text(), verdict);
    EXPECT_EQ(toJson(readRunRecord(json)), toJson(outcome));
  }
  EXPECT_EQ(verdictOf(runWithFault(true)), RunVerdict::Checked);
}

TEST(RunSummary, TellsOfRecoveryAndQuarantine) {
  EXPECT_THAT(
      summarise(runWithFault(true)),
      AllOf(HasSubstr("they differ"), HasSubstr("it follows unit 5"), Not(HasSubstr("no mismatch")),
            EndsWith("1 fault was recovered; quarantined: unit 5 of gpu\n")));
  EXPECT_THAT(
      summarise(partlyChecked(runWithFault(true))),
      AllOf(HasSubstr("1 NOT checked; 1 fault was recovered"), Not(HasSubstr("no mismatch"))));
}

TEST(RunSummary, SaysWhetherTheProgramWasStopped) {
  RunOutcome outcome = runWithFault(false);
  EXPECT_THAT(summarise(outcome), HasSubstr("FAULT: the program was stopped"));
  outcome.policy = "continue";
  EXPECT_THAT(summarise(outcome), HasSubstr("NOT stopped and may have seen wrong data"));
}

TEST(RunSummary, OfAFloodIsShortAndKeepsTheFaultThatWasNotRecovered) {
  RunOutcome outcome = runWithFault(true);
  outcome.record.faults.resize(1000, outcome.record.faults.front());
  outcome.record.faults.push_back({.description = "the last straw"});
  const std::string summary = summarise(outcome);
  EXPECT_LT(std::ranges::count(summary, '\n'), 30);
  EXPECT_THAT(summary, AllOf(HasSubstr("the last straw"), HasSubstr("991 more faults")));
}

TEST(Page, ShowsRoutesLibrariesAndBadUnitsAsText) {
  RunOutcome outcome = partlyChecked(runWithFault(false));
  outcome.record.faults.front().badUnits = {41, 42};
  KernelRecord& kernel = outcome.record.kernels.front();
  kernel.scheme = "diverse-full";
  kernel.route = "unchanged";
  kernel.library = "<b>lib.so";
  outcome.record.kernels.back().unprotectedReason = "<b>why";
  EXPECT_THAT(pageOf(outcome),
              AllOf(HasSubstr(">unchanged<"), HasSubstr("&lt;b&gt;lib.so"), HasSubstr(">41-42<"),
                    Not(HasSubstr("<b>lib")), Not(HasSubstr("<b>why"))));
}

TEST(Page, ShowsAPassOnlyForAFinishedRunThatWasWhollyChecked) {
  EXPECT_THAT(pageOf(cleanRun()), HasSubstr(kPass));
  RunOutcome crashed = cleanRun();
  crashed.programStatus = 139;
  RunOutcome missed = cleanRun();
  missed.record.plantedFaults = 1;
  for (const auto& [page, text] :
       {std::pair{pageOf(RunOutcome{.programStatus = 0}), "Nothing was checked"},
        {pageOf(RunOutcome{}), "Incomplete run"},
        {pageOf(partlyChecked(cleanRun())), "Only partly checked"},
        {pageOf(runWithFault(true)), "Recovered from 1 fault"},
        {pageOf(runWithFault(false)), "1 fault was not recovered"},
        {pageOf(crashed), "status 139"},
        {pageOf(missed), "A planted fault was not detected"},
        {pageOf(shard(1, kOutcomes)), "Incomplete campaign"}}) {
    EXPECT_THAT(page,
                AllOf(HasSubstr(text), Not(HasSubstr(kPass)), HasSubstr("no ASIL and no SPFM")))
        << text;
  }
}

TEST(Page, ShowsARunsEvidence) {
  const std::string page = pageOf(partlyChecked(runWithFault(true)));
  for (const char* text : {R"("first"><b>1<)", R"("second"><b>2<)", R"("unseen"><b>3<)",
                           R"("quarantined"><b>5<)", "By device time", "no source",
                           "it follows unit 5", "10 to 100 µs 75.0%", "4.00 ms", "1.50 s", "DRAM"})
    EXPECT_THAT(page, HasSubstr(text));
}

TEST(Page, ListsSilentCorruptionsAndNoOtherTrials) {
  EXPECT_THAT(pageOf(shard()),
              AllOf(HasSubstr(">69</td><td><code>weights</code></td><td>address</td><td>bit 69<"),
                    Not(HasSubstr("bit 68"))));
}

TEST(Page, KeepsAllTextOfARecordText) {
  const std::string text = "\"><script>&\xFF\x1B" + std::string(200, 'x');
  RunOutcome run = partlyChecked(runWithFault(true));
  run.command = run.record.notes = {text};
  run.scheme = run.placement = run.policy = text;
  for (KernelRecord& kernel : run.record.kernels) kernel.name = kernel.device = text;
  run.record.kernels.back().unprotectedReason = text;
  FaultRecord& fault = run.record.faults.front();
  fault.description = fault.resolution = fault.diagnosis = fault.device = text;
  CampaignRecord campaign = shard();
  CampaignIdentity& identity = campaign.identity;
  identity.command = campaign.devices = {text};
  identity.scheme = identity.placement = identity.judgedBy = identity.workload = text;
  campaign.notInjected = run.record.kernels;
  for (Trial& trial : campaign.trials)
    trial.kernel = trial.buffer = trial.site = trial.description = text;

  RunOutcome stopped = run;
  stopped.record.stops = {text};

  const std::string page =
      toHtml({{{text, run}, {text, stopped}}, {{{text}, campaign}, {{text}, shard()}}}, text);
  EXPECT_THAT(page, HasSubstr("&quot;&gt;&lt;script&gt;&amp;"));
  EXPECT_THAT(page, HasSubstr("The cause: &quot;&gt;&lt;script&gt;"));
  for (const char* banned : {"<script", "\xFF", "\x1B", "http:", "https:", "url(", "src="})
    EXPECT_EQ(page.find(banned), std::string::npos) << banned;
}

class ReportCommand : public testing::Test {
 protected:
  std::string path(const std::string& name) const { return directory_.path() / name; }

  std::string file(const std::string& name, const std::string& text) const {
    replaceFile(path(name), text);
    return path(name);
  }

  static SubprocessResult report(Strings arguments) {
    arguments.insert(arguments.begin(), {installedFile("bin/twofold"), "report"});
    return run({.command = arguments});
  }

  static void expectRefusal(const Strings& arguments, const Strings& texts) {
    const SubprocessResult result = report(arguments);
    EXPECT_EQ(result.status, 125) << texts.back();
    EXPECT_EQ(result.output, "");
    EXPECT_THAT(result.errors, testing::MatchesRegex("twofold: [^\n]+\n"));
    for (const std::string& text : texts) EXPECT_THAT(result.errors, HasSubstr(text));
  }

 private:
  TemporaryDirectory directory_;
};

TEST_F(ReportCommand, MergesShardsIntoTheWholeCampaign) {
  const SubprocessResult result =
      report({file("2", toJson(shard(2, 3))), file("0", toJson(shard(0, 3))),
              file("1", toJson(shard(1, 3))), "--json", path("all"), "--html", path("page")});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, EndsWith(summarise(shard())));
  EXPECT_EQ(readFile(path("all")), toJson(shard()));
  EXPECT_THAT(readFile(path("page")), HasSubstr("10 silent corruptions in 60 activated faults"));
  EXPECT_THAT(report({path("0"), path("2")}).output, HasSubstr("INCOMPLETE: 47 of 70 trials"));
}

TEST_F(ReportCommand, MergesTheStricterDemandsOfShardsInAnyOrder) {
  CampaignRecord lenient = shard(0, 2);
  lenient.criteria.maxEscapes = 0.9;
  lenient.notInjected.front().acceptedBecause = "it only sorts for display";
  CampaignRecord strict = shard(1, 2);
  strict.criteria.maxEscapes = 0.01;
  const std::string one = file("one", toJson(lenient));
  const std::string other = file("other", toJson(strict));
  for (const Strings& files : {Strings{one, other}, Strings{other, one}}) {
    EXPECT_THAT(report(files).output,
                AllOf(HasSubstr("the limit is 1%"), HasSubstr("got no faults")));
  }
}

TEST_F(ReportCommand, PassesNoFolderWithAnUnreadableRecord) {
  file("good.json", toJson(withoutEscapes()));
  const std::string folder = std::filesystem::path(path("good.json")).parent_path();
  EXPECT_EQ(report({folder, "--max-escapes", "6%"}).status, 0);
  file("cut.json", toJson(shard()).substr(0, 500));
  EXPECT_EQ(report({folder, "--max-escapes", "6%"}).status, 125);
}

TEST_F(ReportCommand, JudgesRunsAndProtectedCampaignsButNoControl) {
  const std::string campaign = file("c", toJson(withoutEscapes()));
  const std::string none = file("none", toJson(control()));
  const std::string run = file("run", toJson(cleanRun()));
  EXPECT_EQ(report({campaign, none, "--max-escapes", "6%"}).status, 0);
  EXPECT_EQ(report({campaign, none, "--max-escapes", "5%"}).status, 1);
  EXPECT_EQ(report({none, "--max-escapes", "6%"}).status, 1);
  EXPECT_EQ(report({run, "--verdict-within", "5 ms"}).status, 0);
  const SubprocessResult late = report({run, "--verdict-within", "3ms"});
  EXPECT_EQ(late.status, 1);
  EXPECT_THAT(late.output, HasSubstr("NOT met: the longest time to a verdict was 4.00 ms"));
  EXPECT_THAT(report({run, campaign, "--verdict-within", "3ms"}).output,
              testing::EndsWith("all together: FAILED\n"));
  expectRefusal({run, "--max-escapes", "1%"}, {"needs the record of a campaign"});
  RunOutcome crashed = cleanRun();
  crashed.programStatus = 139;
  EXPECT_EQ(report({file("crashed", toJson(crashed)), "--verdict-within", "5 ms"}).status, 1);
}

TEST_F(ReportCommand, PassesNoRunThatTheCampaignDoesNotStandFor) {
  CampaignRecord measured = withoutEscapes();
  measured.kernels = {"blur", "gemm"};
  const std::string campaign = file("c", toJson(measured));
  const auto statusWith = [&](const RunOutcome& run) {
    return report({file("run", toJson(run)), campaign, "--max-escapes", "6%"}).status;
  };
  EXPECT_EQ(statusWith(cleanRun()), 0);
  RunOutcome other = cleanRun();
  other.record.kernels.front().scheme = "twice";
  EXPECT_EQ(statusWith(other), 1);
  other = cleanRun();
  other.record.kernels.front().name = "scan";
  EXPECT_EQ(statusWith(other), 1);
  other = cleanRun();
  other.placement = "same";
  EXPECT_EQ(statusWith(other), 1);
  other = cleanRun();
  other.origin.bundle = BundleRecord{"kernels", "abc"};
  EXPECT_EQ(statusWith(other), 1);
  other = cleanRun();
  other.record = {};
  EXPECT_EQ(statusWith(other), 1);
  EXPECT_EQ(statusWith(partlyChecked(cleanRun())), 1);
}

TEST_F(ReportCommand, RefusesShardsThatDoNotBelongTogether) {
  const std::string first = file("first", toJson(shard(0, 2)));
  const std::string second = toJson(shard(1, 2));
  for (const auto& [from, to, cause] : {std::array{"18446744073709551615", "2", "seeds differ"},
                                        {"./app", "./other", "commands differ"},
                                        {R"("trials": 70)", R"("trials": 80)", "(70 and 80)"},
                                        {"exact", "within 1%", "judging"},
                                        {"abc", "def", "workloads differ"}})
    expectRefusal({first, file("second", replaced(second, from, to))},
                  {first, path("second"), cause});
  expectRefusal({first, file("copy", readFile(first))}, {first, "both hold trial 0"});
  expectRefusal({first, file("third", toJson(shard(1, 3)))}, {first, path("third"), "trial 4"});
}

TEST_F(ReportCommand, ShowsOtherCampaignsSideBySide) {
  CampaignRecord unprotected = shard(6, kOutcomes);
  unprotected.identity.scheme = "none";
  unprotected.identity.model = FaultModel::Memory;
  unprotected.identity.command = {"./other"};
  const Strings files{file("diverse", toJson(shard())), file("none", toJson(unprotected))};
  EXPECT_THAT(
      report(files).output,
      AllOf(ContainsRegex(
                "scheme +transient +memory\n +none +- +100%[^\n]+INCOMPLETE\n +diverse +16.7%"),
            HasSubstr("also differ in their commands")));
  expectRefusal({files[0], files[1], "--json", path("all")}, {"exactly one campaign"});
  expectRefusal({file("run", toJson(cleanRun())), "--json", path("all")}, {"0 campaigns"});
}

TEST_F(ReportCommand, ProposesTheFewestBuffersForACoverage) {
  CampaignRecord record = shard();
  record.identity.model = FaultModel::Memory;
  for (Trial& trial : record.trials) {
    trial.buffer = trial.number < 14 ? "bias" : trial.number < 47 ? "<table>" : "scratch";
    trial.outcome = trial.number < 50 ? Outcome::SilentCorruption : Outcome::Masked;
  }
  const std::string memory = file("memory", toJson(record));
  EXPECT_THAT(report({memory}).output,
              AllOf(ContainsRegex("<table> +33 +33 +66.0%[^\n]+66.0% +yes\n +bias +14 +14 +28.0%"),
                    HasSubstr("99% of wrong results, guard 3 buffers")));
  EXPECT_THAT(report({memory, "--coverage", "94", "--html", path("page")}).output,
              AllOf(HasSubstr("guard 2 buffers (<table>; bias); of the 50 seen, that covers 94.0%"),
                    ContainsRegex("scratch +23 +3 [^\n]+100% +no")));
  EXPECT_THAT(readFile(path("page")), HasSubstr("guard 2 buffers (&lt;table&gt;; bias)"));
  EXPECT_THAT(report({memory, "--coverage", "94.1"}).output, HasSubstr("guard 3 buffers"));
  for (const char* coverage : {"0.99", "101", "nan"})
    expectRefusal({memory, "--coverage", coverage}, {"takes a percentage"});
  expectRefusal({file("other", toJson(shard())), "--coverage", "90"}, {"--model memory"});

  for (Trial& trial : record.trials) trial.outcome = Outcome::Masked;
  EXPECT_THAT(summarise(record), Not(HasSubstr("guard")));
}

RunOutcome onHost(RunOutcome outcome, const std::string& host,
                  const std::string& started = "2026-01-01") {
  const std::string uuid = "GPU-" + host;
  outcome.origin = {started, host};
  outcome.record.processes = {{.id = 7, .rank = 3, .deviceUuids = {uuid}}, {.id = 8, .rank = 4}};
  for (KernelRecord& kernel : outcome.record.kernels) kernel.deviceUuid = uuid;
  for (FaultRecord& fault : outcome.record.faults) fault.deviceUuid = uuid;
  return outcome;
}

std::string screenOf(const std::string& host, const char* verdict, const char* badUnits,
                     const char* planted = "null") {
  return formatted(
      R"({{"format": 1, "verdict": "{1}", "planted_fault": {3}, "host": "{0}", "screened": [
                      {{"name": "gpu", "uuid": "GPU-{0}", "verdict": "{1}", "bad_units": [{2}]}}]}})",
      host, verdict, badUnits, planted);
}

TEST_F(ReportCommand, ShowsAFleetWithTheWorstDeviceFirst) {
  for (int index = 0; index < 40; ++index)
    file(formatted("{}.json", index), toJson(onHost(cleanRun(), formatted("a{:02}", index / 2))));
  RunOutcome faulty = runWithFault(true);
  file("vague.json", toJson(onHost(faulty, "x")));
  faulty.record.faults[0].badUnits = {5};
  file("bad.json", toJson(onHost(faulty, "z")));
  file("later.json", toJson(onHost(cleanRun(), "z", "2026-02-01")));
  file("screen.json", screenOf("z", "fail", "9"));
  file("screen-y.json", screenOf("y", "fail", "2"));
  file("drill.json", screenOf("w", "fail", "1", R"({"unit": 1})"));
  file("unknown.json", screenOf("v", "incomplete", ""));
  const std::string whole = toJson(onHost(cleanRun(), "u"));
  file("cut.json", whole.substr(0, whole.size() - 40));
  const SubprocessResult result = report({path(""), "--html", path("page")});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(
      result.output,
      ContainsRegex("finding\n +z +3 +GPU-z +2 +6 +bad units 5,9\n +y +- +GPU-y +1 +0 +bad unit 2\n"
                    " +x [^\n]*no unit named\n +w +- +GPU-w +0 +0 +planted on unit 1\n"
                    " +v [^\n]*untested\n +a00 +3 +GPU-a00 +0 +6 +no fault found\n"));
  EXPECT_THAT(result.output,
              AllOf(HasSubstr("cut.json is damaged"), HasSubstr("43 of run, 4 of screen"),
                    HasSubstr("evidence is in " + path("bad.json")),
                    EndsWith("2 of 25 devices have a bad unit\n")));
  EXPECT_THAT(readFile(path("page")),
              AllOf(HasSubstr("GPU-a19"), HasSubstr("it follows unit 5"), Not(HasSubstr(kPass))));
  expectRefusal({path(""), "--html", path("bad.json")}, {"would overwrite the input"});
}

TEST_F(ReportCommand, FollowsLinksToFoldersAndCountsEachFileOnce) {
  namespace fs = std::filesystem;
  for (const char* folder : {"all", "elsewhere"}) fs::create_directory(path(folder));
  const std::string near = file("all/a.json", toJson(onHost(cleanRun(), "a")));
  file("elsewhere/b.json", toJson(onHost(cleanRun(), "b")));
  fs::create_directory_symlink(path("elsewhere"), path("all/linked"));
  fs::create_directory_symlink(path("all"), path("elsewhere/back"));
  fs::create_directory_symlink(path("unmounted"), path("all/node7"));
  EXPECT_THAT(report({path("all"), near}).output,
              AllOf(HasSubstr("GPU-b"), HasSubstr("2 of run"), HasSubstr("node7")));
}

TEST_F(ReportCommand, ARehearsalExcusesOnlyTheUnitThatItPlantedOn) {
  RunOutcome rehearsal = runWithFault(true);
  rehearsal.record.plantedFaults = 1;
  rehearsal.record.faults[0].badUnits = {5};
  file("a.json", toJson(onHost(rehearsal, "a")));
  rehearsal.record.faults[0].besidePlanted = true;
  file("b.json", toJson(onHost(rehearsal, "b")));
  EXPECT_THAT(report({path("")}).output,
              ContainsRegex("GPU-b[^\n]*bad unit 5\n[^\n]*GPU-a[^\n]*planted on unit 5\n"));
}

TEST_F(ReportCommand, ShowsARunsBundle) {
  RunOutcome frozen = cleanRun();
  frozen.origin.bundle = {.path = "app.bundle", .hash = "0123abcd"};
  ASSERT_EQ(report({file("run", toJson(frozen)), "--html", path("page")}).status, 0);
  EXPECT_THAT(readFile(path("page")), AllOf(HasSubstr("app.bundle"), HasSubstr("0123abcd")));
}

TEST_F(ReportCommand, NeverShowsAFleetAsSoundThatWasNotTested) {
  EXPECT_THAT(report({file("a", screenOf("a", "incomplete", ""))}).output,
              EndsWith("nothing was checked on any device\n"));
  expectRefusal({file("b", screenOf("b", "pass", "3"))}, {"screened[0].verdict"});
  expectRefusal({path("")}, {"holds no file"});
  file("cut.json", "{");
  expectRefusal({path("")}, {"cut short"});
}

TEST_F(ReportCommand, NamesTheFileAndTheCauseOfBadInput) {
  const std::string campaign = toJson(shard());
  const std::string faulty = toJson(runWithFault(false));
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {"\177ELF", "is not JSON"},
      {campaign.substr(0, campaign.size() / 2), "cut short"},
      {"{\n,}", "line 2"},
      {"[1]", "not a record"},
      {R"({"name": "package"})", "not a record"},
      {R"({"format": 1, "results": []})", "benchmark"},
      {R"({"format": 1, "kind": "screen"})", "'screen'"},
      {R"({"format": 2})", "has format 2"},
      {R"({"format": 1e999})", "too large"},
      {replaced(campaign, R"("sdc": 10)", R"("sdc": 0)"),
       "outcomes.sdc is 0, but its trials give 10"},
      {replaced(campaign, R"("number":7,)", R"("number":0,)"), "trial 0 twice"},
      {replaced(campaign, R"("number":7,)", R"("number":70,)"), "trial 70"},
      {replaced(campaign, R"("number":7,)", R"("number":-7,)"), "trials[7].number"},
      {replaced(campaign, R"(:"hang")", R"(:"fine")"), "trials[5].outcome"},
      {replaced(campaign, R"("trials": 70)", R"("trials": 71)"), "complete is true"},
      {replaced(campaign, R"("seed")", R"("sead")"), "identity.seed is missing"},
      {replaced(faulty, R"("detected": 1)", R"("detected": 0)"), "faults.detected"},
      {replaced(faulty, R"("total": 3)", R"("total": 4)"), "launches.total"},
      {replaced(faulty, R"("fault")", R"("checked")"), "verdict"}};
  for (const auto& [text, cause] : cases) expectRefusal({file("bad", text)}, {path("bad"), cause});
  expectRefusal({path("absent")}, {path("absent"), "No such file"});
}

TEST_F(ReportCommand, ReadsWhatWindowsSaved) {
  std::string crlf;
  for (const char character : toJson(shard()))
    crlf += character == '\n' ? "\r\n" : std::string{character};
  std::string utf16 = "\xFF\xFE";
  for (const char character : crlf) utf16 += {character, '\0'};
  expectRefusal({file("wide", utf16)}, {path("wide"), "save it as UTF-8"});
  for (const std::string& text : {crlf, "\xEF\xBB\xBF" + crlf})
    EXPECT_THAT(report({file("saved", text)}).output, EndsWith(summarise(shard())));
}

TEST_F(ReportCommand, OpensAMinimalRunRecord) {
  const std::string minimal = R"({"format": 1, "faults": {"detected": 2, "recovered": 2},
      "launches": {"total": 3, "protected": 3, "unprotected": 0},
      "kernels": [{"name": "k", "scheme": "diverse", "launches": 3, "unprotected_reason": null,
                   "units": [[0], [1]]}]})";
  EXPECT_THAT(report({file("run", minimal), "--html", path("page")}).output,
              EndsWith("3 of 3 launches protected (scheme diverse); 2 faults were recovered\n"));
  EXPECT_THAT(readFile(path("page")), HasSubstr("Recovered from 2 faults"));
  EXPECT_THAT(report({file("run", replaced(minimal, "2}", "1}"))}).output, HasSubstr("FAULT"));
  const std::string bare = minimal.substr(0, minimal.find('[')) + "[]}";
  EXPECT_THAT(report({file("run", bare)}).output, HasSubstr("3 of 3 launches protected"));
}

TEST_F(ReportCommand, OverwritesNoRecordButAnEarlierMerge) {
  const std::string first = file("first", toJson(shard(0, 2)));
  const std::string second = file("second", toJson(shard(1, 2)));
  std::filesystem::create_symlink(first, path("link"));
  expectRefusal({first, "--html", path("link")}, {"would overwrite the input"});
  expectRefusal({first, second, "--json", first}, {"would overwrite the input"});
  expectRefusal({"--html", first, second}, {"would overwrite the record"});
  expectRefusal({"--json", first, second}, {"holds other trials"});
  expectRefusal({first, "--html", path("out"), "--json", path("./out")}, {"both name"});
  EXPECT_EQ(readFile(first), toJson(shard(0, 2)));
  EXPECT_EQ(report({first, "--json", path("all")}).status, 0);
  EXPECT_EQ(report({first, second, "--json", path("all")}).status, 0);
}

TEST_F(ReportCommand, ControlsAndMarksOfDirectionStayText) {
  for (const std::string control :
       {"\x1B", "\u009B", "\u061C", "\u200F", "\u2028", "\xE2\x80\xAE", "\xE2\x81\xA6"}) {
    CampaignRecord record = shard();
    record.identity.command = {"caf\u00E9" + control + "end"};
    record.devices = {control};
    for (Trial& trial : record.trials) trial.kernel = trial.description = control;
    const std::string shown = report({file("r" + control, toJson(record)), "--html", path("page"),
                                      "--json", path("merged")})
                                  .output;
    for (const std::string& view : {shown, readFile(path("page"))})
      EXPECT_THAT(view, HasSubstr("caf\u00E9?end"));
    for (const std::string& view : {shown, readFile(path("page")), readFile(path("merged"))})
      EXPECT_THAT(view, testing::Not(HasSubstr(control)));
    EXPECT_EQ(parseCampaignRecord(readFile(path("merged")), "").identity, record.identity);
    std::filesystem::remove(path("merged"));
  }
  expectRefusal({path("absent\x9B")}, {"absent?"});
}

}  // namespace
}  // namespace twofold::test
