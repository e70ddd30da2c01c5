// A run's summary fits a screen, and keeps what matters most.
#include "report/summary.h"

#include <clocale>
#include <cwchar>
#include <random>

#include <gmock/gmock.h>

#include "report/json.h"
#include "report/page/page.h"
#include "report/run_reader.h"
#include "report/unwrapped.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kAdvice =
    "its results vary from run to run, because it adds floats in the order of their arrival; in "
    "PyTorch, call torch.use_deterministic_algorithms(True)";

RunOutcome emptyRun() { return {.scheme = "diverse", .programStatus = 0}; }

void add(RunOutcome& outcome, const KernelRecord& kernel) {
  RunRecord& record = outcome.record;
  record.kernels.push_back(kernel);
  (kernel.unprotectedReason ? record.unprotectedLaunches : record.protectedLaunches) +=
      kernel.launches;
}

void addKernels(RunOutcome& outcome, int count, const std::string& library, double secondsOfEach,
                const std::optional<std::string>& reason = {}) {
  for (int index = 0; index < count; ++index) {
    add(outcome, {.name = formatted("at::native::kernel{}<{}>", index, std::string(900, 'T')),
                  .scheme = reason ? "diverse" : "diverse-full",
                  .launches = 10,
                  .unprotectedReason = reason,
                  .seconds = secondsOfEach,
                  .route = reason ? "" : "unchanged",
                  .library = library});
  }
}

// By the C library, and -1 if it is not printable UTF-8.
int terminalColumnsOf(const std::string& line) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUnicode);
  std::wstring wide(line.size() + 1, 0);
  const size_t length = std::mbstowcs(wide.data(), line.c_str(), wide.size());
  const int columns = length == static_cast<size_t>(-1) ? -1 : wcswidth(wide.data(), length);
  uselocale(before);
  return columns;
}

std::string checkedSummaryOf(const RunOutcome& outcome) {
  std::string summary = summarise(outcome);
  EXPECT_LE(std::ranges::count(summary, '\n'), 25) << summary;
  for (const std::string& line : split(summary, "\n"))
    EXPECT_THAT(terminalColumnsOf(line), AllOf(testing::Ge(0), testing::Le(100))) << line;
  EXPECT_THAT(summary, EndsWith(summariseVerdict(outcome)));
  return summary;
}

TEST(RunSummary, ListsFewKernelsByNameAndCallsUnchangedOnesSo) {
  RunOutcome outcome = emptyRun();
  add(outcome,
      {.name = "mine", .scheme = "twice", .launches = 1, .seconds = 1, .route = "rewritten"});
  addKernels(outcome, 2, "libtorch_cuda.so", 4);
  addKernels(outcome, 1, "libcudnn.so.9", 1, kAdvice);
  const std::string summary = checkedSummaryOf(outcome);
  EXPECT_THAT(summary,
              AllOf(ContainsRegex(R"(kernel1<T+\.\.\. \(unchanged\) +10 +40.0%.*mine \(twice\))"),
                    Not(HasSubstr("diverse-full")), Not(HasSubstr("--report"))));
  EXPECT_THAT(unwrapped(summary), HasSubstr(kAdvice));
}

TEST(RunSummary, GroupsManyKernelsByLibraryAndReasonInOrderOfTime) {
  RunOutcome outcome = emptyRun();
  addKernels(outcome, 300, "libtorch_cuda.so", 0.001);
  addKernels(outcome, 2, "libtorch_cuda.so", 0.1, kAdvice);
  addKernels(outcome, 5, "libcublasLt.so.13", 0.1);
  const std::string summary = checkedSummaryOf(outcome);
  EXPECT_THAT(summary, ContainsRegex("--report.*\n"
                                     "  libcublasLt.so.13 +5 +50 +50.0%  unchanged\n"
                                     "  libtorch_cuda.so +300 +3000 +30.0%  unchanged\n"
                                     "  libtorch_cuda.so +2 +20 +20.0%  NONE: kernel0"));
  EXPECT_THAT(unwrapped(summary), AllOf(HasSubstr(kAdvice), Not(HasSubstr("more kernel"))));
}

TEST(RunSummary, KeepsAdviceAmongManyLibrariesAndNotesAndCountsTheRest) {
  RunOutcome outcome = emptyRun();
  for (int index = 0; index < 50; ++index) addKernels(outcome, 1, formatted("lib{}.so", index), 1);
  addKernels(outcome, 1, "libcudnn.so.9", 0.001, kAdvice);
  outcome.record.notes.assign(40, "a note");
  const std::string summary = checkedSummaryOf(outcome);
  const auto linesWith = [&](const char* text) {
    return std::ranges::count_if(split(summary, "\n"), [&](const std::string& line) {
      return line.find(text) != std::string::npos;
    });
  };
  EXPECT_THAT(unwrapped(summary),
              AllOf(HasSubstr(kAdvice),
                    HasSubstr(formatted("(--report FILE) has {} more notes, {} more kernels",
                                        40 - linesWith("a note"), 50 - linesWith("unchanged")))));
}

TEST(RunSummary, CutsAMessageOnlyIfItHasNoRoom) {
  RunOutcome outcome = emptyRun();
  const std::string note = join(std::vector<std::string>(6, kAdvice), " ");
  outcome.record.notes = {note};
  EXPECT_THAT(unwrapped(checkedSummaryOf(outcome)), HasSubstr(note));
  outcome.record.notes.assign(3, note);
  EXPECT_THAT(checkedSummaryOf(outcome), HasSubstr("has the rest of 3 messages"));
}

class RandomRuns {
 public:
  explicit RandomRuns(uint64_t seed) : random_(seed) {}

  RunOutcome next() {
    RunOutcome outcome{.scheme = oneIn(4) ? text() : "diverse",
                       .faultRequested = oneIn(3),
                       .programStatus = oneIn(20) ? std::nullopt : std::optional<int>(upTo(2)),
                       .placement = oneIn(4) ? "same" : "auto",
                       .policy = oneIn(2) ? "continue" : "recover"};
    RunRecord& record = outcome.record;
    for (size_t left = count(); left > 0; --left) record.devices.push_back({text(), text()});
    for (size_t left = count(); left > 0; --left) add(outcome, kernel());
    for (size_t left = count(); left > 0; --left) record.faults.push_back(fault());
    for (auto* texts : {&record.notes, &record.gaps, &record.stops}) {
      for (size_t left = count(); left > 0; --left) texts->push_back(text());
    }
    return outcome;
  }

 private:
  uint64_t upTo(uint64_t most) { return random_() % (most + 1); }
  bool oneIn(uint64_t cases) { return upTo(cases - 1) == 0; }
  size_t count() { return oneIn(2) ? 0 : upTo(oneIn(4) ? 40 : 4); }

  std::string text() {
    static const std::vector<std::string> kPieces{
        "word", " ", "; ", ", ", "漢字", "🙂", "é", "\n", "\033[2J", "\xff", "\t", "a::b<c>"};
    const bool isOnePiece = oneIn(5);
    const std::string& piece = kPieces[upTo(kPieces.size() - 1)];
    std::string text;
    for (size_t left = upTo(oneIn(8) ? 800 : 12); left > 0; --left)
      text += isOnePiece ? piece : kPieces[upTo(kPieces.size() - 1)];
    return text;
  }

  std::vector<uint32_t> units() {
    std::vector<uint32_t> units(count());
    auto unit = static_cast<uint32_t>(oneIn(4) ? 1 << 30 : 0);
    for (uint32_t& each : units) each = unit += static_cast<uint32_t>(1 + upTo(2));
    return units;
  }

  KernelRecord kernel() {
    return {.name = text(),
            .scheme = oneIn(4) ? text() : "diverse",
            .device = text(),
            .launches = 1 + upTo(oneIn(4) ? uint64_t{1} << 48 : 100),
            .unprotectedReason = oneIn(3) ? std::optional(text()) : std::nullopt,
            .units = {units(), units()},
            .seconds = oneIn(3) ? std::nullopt : std::optional(oneIn(20) ? 1e200 : 0.01),
            .deviceUuid = oneIn(2) ? text() : "",
            .route = oneIn(2) ? "unchanged" : text(),
            .library = oneIn(2) ? "libtorch_cuda.so" : text()};
  }

  FaultRecord fault() {
    const bool recovered = !oneIn(4);
    return {.kind = "mismatch",
            .description = (recovered ? "mended " : "lasting ") + text(),
            .device = text(),
            .recovered = recovered,
            .quarantined = units(),
            .resolution = text()};
  }

  std::mt19937_64 random_;
};

TEST(RunSummary, OfAnyRunFitsAScreenWithItsVerdictAndItsGravestFault) {
  for (uint64_t seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RunOutcome outcome = RandomRuns(seed).next();
    const std::string summary = checkedSummaryOf(outcome);
    const FaultCounts faults = faultCountsOf(outcome);
    if (faults.detected > 0) {
      EXPECT_THAT(summary, HasSubstr(faults.recovered < faults.detected ? "lasting" : "mended"));
    }
    if (verdictOf(outcome) == RunVerdict::Fault) {
      EXPECT_THAT(summary, HasSubstr("twofold: FAULT: the program was "));
    }
    if (faults.detected > 10 || outcome.record.kernels.size() > 25) {
      EXPECT_THAT(summary, HasSubstr("--report"));
    }
  }
}

// Of its 10 s of GPU time, 6 s can be sampled, 2 s cannot, and 2 s were never drawn.
RunOutcome sampledJob() {
  RunOutcome outcome{.scheme = "none",
                     .programStatus = 0,
                     .policy = "continue",
                     .watch = WatchLimits{0.01, 1 << 30},
                     .elapsedSeconds = 20};
  KernelRecord kernel{.name = "gemm",
                      .device = "gpu",
                      .launches = 90000,
                      .unprotectedReason = "not drawn",
                      .seconds = 8,
                      .reasonCode = "not_sampled",
                      .sampling = {3000, 1000, 0, 0.05, 0.18}};
  add(outcome, kernel);
  kernel.name = "rare";
  kernel.launches = 9000;
  kernel.seconds = 2;
  kernel.sampling = {};
  add(outcome, kernel);
  add(outcome, {.name = "gemm",
                .device = "gpu",
                .launches = 1000,
                .unprotectedReason = "it needs more scratch memory",
                .reasonCode = "no_memory"});
  return outcome;
}

TEST(WatchSummary, SaysWhatWasComparedAndWhatCouldHaveBeenMissed) {
  EXPECT_EQ(checkedSummaryOf(sampledJob()),
            "twofold: skipped 1000 launches of gemm\n"
            "twofold:   it needs more scratch memory\n"
            "twofold: 0.50% of about 10.00 s of GPU time was compared\n"
            "twofold: about 75.0% of the GPU time can be sampled, not counting 20.0% that was "
            "never drawn\n"
            "twofold: sampling took 0.90% of the job's 20.00 s; the budget is 1%\n"
            "twofold: errors in up to 1 launch in 1000 could have been missed (95% bound)\n"
            "twofold: sampled: no fault in 3000 samples of 100000 launches\n");
}

TEST(WatchSummary, BoundsErrorsOnlyBySamplesThatAgreedAndOnTheirOwnDevice) {
  RunOutcome outcome = sampledJob();
  outcome.record.kernels[0].sampling.unexplained = 1500;
  outcome.record.kernels[1].device = "another";
  outcome.record.gaps = {"it went on unwatched"};
  EXPECT_THAT(unwrapped(checkedSummaryOf(outcome)),
              AllOf(HasSubstr("1 launch in 500"),
                    HasSubstr("least sampled of 2 devices, any number"), HasSubstr("1500 differed"),
                    HasSubstr("it went on unwatched"), HasSubstr("NOT watched")));
}

TEST(WatchSummary, CountsLaunchesWhereManyWereNeverTimed) {
  RunOutcome outcome = sampledJob();
  outcome.record.kernels[1].seconds.reset();
  EXPECT_THAT(checkedSummaryOf(outcome), AllOf(HasSubstr("3.0% of the launches was compared"),
                                               testing::Not(HasSubstr("GPU time"))));
}

TEST(WatchSummary, IsNoPassIfEverySampleDiffered) {
  RunOutcome outcome = sampledJob();
  outcome.record.kernels[0].sampling.unexplained = 3000;
  EXPECT_EQ(verdictOf(outcome), RunVerdict::NothingChecked);
  EXPECT_THAT(checkedSummaryOf(outcome), HasSubstr("3000 differed"));
}

TEST(WatchSummary, NamesTheBadUnitAmongManySkips) {
  RunOutcome outcome = sampledJob();
  for (int index = 0; index < 40; ++index)
    addKernels(outcome, 3, "lib", 0.1, formatted("{} {}", kAdvice, index));
  outcome.record.faults.resize(
      30,
      {.kind = "mismatch", .description = "it differs", .device = "gpu", .diagnosis = "transient"});
  outcome.record.faults.back().badUnits = {17};
  EXPECT_THAT(unwrapped(checkedSummaryOf(outcome)),
              AllOf(HasSubstr("FAULT"), HasSubstr("bad: unit 17 of gpu"), Not(HasSubstr("95%"))));
}

TEST(WatchRecord, OpensAsItWasWrittenAndIsNoPass) {
  const std::string json = toJson(sampledJob());
  EXPECT_THAT(json,
              AllOf(HasSubstr(R"("verdict": "sampled")"), HasSubstr(R"("sampleable_share": 0.75)"),
                    HasSubstr(R"("missed_error_rate": 0.001)")));
  const RunOutcome read = readRunRecord(JsonField::parse(json, "w.json"));
  EXPECT_EQ(toJson(read), json);
  EXPECT_THAT(
      toHtml({.runs = {{"w.json", read}}}, "1"),
      AllOf(HasSubstr("Sampled, with no fault found"), HasSubstr("it needs more scratch memory"),
            Not(HasSubstr(R"(class="verdict pass")")), Not(HasSubstr("checked"))));
}

}  // namespace
}  // namespace twofold::test
