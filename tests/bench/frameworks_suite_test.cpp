// The suite frameworks drives the real workloads.py, on the fake driver and a stand-in for PyTorch.
#include <cmath>

#include <nlohmann/json.hpp>

#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class FrameworksSuite : public testing::Test {
 protected:
  SubprocessResult bench(const std::string& trouble, const Strings& options,
                         const std::string& suite = "frameworks") const {
    return runTwofold(Strings{"bench", "--suite", suite, "--json", file_} + options,
                      {{"PYTHONPATH", STAND_INS},
                       {"PYTHONDONTWRITEBYTECODE", "1"},
                       {"STAND_IN_DEVICE", device_.path()},
                       {"STAND_IN_PROCESSES", suite == "watch" ? "4" : "2"},
                       {"STAND_IN_TROUBLE", trouble}});
  }
  nlohmann::json results() const { return nlohmann::json::parse(readFile(file_)).at("results"); }
  bool hasResults() const { return std::filesystem::exists(file_); }

 private:
  TemporaryDirectory device_;
  TemporaryDirectory directory_;
  std::string file_ = directory_.path() / "bench.json";
};

const Strings kOneCase{"--quick", "--case", "product"};

TEST_F(FrameworksSuite, GivesEachProcessItsOwnMemoryAndTheMeanOfSixModels) {
  const SubprocessResult result = bench("", {"--quick"});
  ASSERT_EQ(result.status, 0) << result.errors;
  const nlohmann::json rows = results();
  ASSERT_EQ(rows.size(), 26U);
  double product = 1;
  for (size_t index = 0; index < rows.size(); index += 2) {
    const auto& without = rows[index];
    const auto& with = rows[index + 1];
    EXPECT_EQ(without.at("case"), with.at("case"));
    EXPECT_EQ(without.at("variant"), "unprotected");
    EXPECT_EQ(without.at("device_bytes"), 100 << 20);
    EXPECT_EQ(with.at("device_bytes"), 500 << 20);
    EXPECT_EQ(with.at("reserved_bytes"), 64 << 20);
    EXPECT_EQ(with.at("verdict"), "checked");
    EXPECT_EQ(with.at("protected_share"), 1);
    EXPECT_EQ(with.at("same_result"), true);
    const double ratio = with.at("ratio");
    EXPECT_DOUBLE_EQ(ratio,
                     with.at("median_ms").get<double>() / without.at("median_ms").get<double>());
    if (with.at("fills_gpu")) product *= ratio;
  }
  const std::string label = "6 models that fill the GPU: ";
  ASSERT_THAT(result.output,
              AllOf(HasSubstr(label), ContainsRegex("atomics +100 +500 +456 +over")));
  EXPECT_NEAR(std::stod(result.output.substr(result.output.find(label) + label.size())),
              std::pow(product, 1.0 / 6), 0.0051);
}

TEST_F(FrameworksSuite, TimesTwoWatchesAgainstTheUnwatchedSteps) {
  const SubprocessResult result = bench("", kOneCase, "watch");
  ASSERT_EQ(result.status, 0) << result.errors;
  const nlohmann::json rows = results();
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[0].at("variant"), "unwatched");
  EXPECT_EQ(rows[1].at("variant"), "watched-1%");
  EXPECT_EQ(rows[2].at("variant"), "watched-0.5%");
  EXPECT_EQ(rows[3].at("variant"), "control");
  EXPECT_EQ(rows[3].at("same_result"), true);
  EXPECT_GT(rows[3].at("ratio"), 0);
  EXPECT_EQ(rows[1].at("same_result"), true);
  EXPECT_EQ(rows[1].at("unexplained"), 0);
  EXPECT_THAT(bench("other-result", kOneCase, "watch").output, HasSubstr("differs"));
}

TEST_F(FrameworksSuite, TimesOneCaseInFullWithoutAMean) {
  const SubprocessResult result = bench("other-result", {"--case", "product"});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("differs"), Not(HasSubstr("mean"))));
  const nlohmann::json rows = results();
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_GE(rows[0].at("samples"), 15);
  EXPECT_EQ(rows[0].at("samples"), rows[1].at("samples"));
  EXPECT_EQ(rows[1].at("same_result"), false);
}

TEST_F(FrameworksSuite, FailsWithAWorkloadButStillTimesTheOthers) {
  const SubprocessResult result = bench("crash", {"--quick"});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, AllOf(HasSubstr("resnet-128 under Twofold ended with status 1"),
                                   HasSubstr("the model does not fit")));
  EXPECT_THAT(result.output, AllOf(HasSubstr("atomics"), Not(HasSubstr("mean"))));
  EXPECT_FALSE(hasResults());
}

TEST_F(FrameworksSuite, FailsOnAnAlarm) {
  expectRefusal(bench("fault", kOneCase), 125, "product raised an alarm");
}

TEST_F(FrameworksSuite, FailsIfNothingIsProtected) {
  expectRefusal(bench("idle", kOneCase), 125, "no launch of product was protected");
}

TEST_F(FrameworksSuite, SaysWhatItLacks) {
  expectRefusal(bench("no-torch", kOneCase), 125, "needs PyTorch");
  expectRefusal(bench("cpu-only", kOneCase), 125, "built without CUDA");
  expectRefusal(bench("", {"--case", "vax"}), 125, "no case 'vax'");
  const TemporaryDirectory empty;
  expectRefusal(runTwofold({"bench", "--suite", "frameworks"}, {{"PATH", empty.path()}}), 125,
                "cannot start python3");
}

}  // namespace
}  // namespace twofold::test
