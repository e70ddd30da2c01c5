// A program that links the library, under `twofold run`.
#include <nlohmann/json.hpp>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;

const Strings kBoth =
    Strings{"sh", "-c", R"("$0" && "$@")", installedFile("tests/linked_program")} +
    client({"InPlace"});

void expectOneRecord(const ProtectedRun& result) {
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "255, 1 kernel\n");
  EXPECT_THAT(result.kernels, ElementsAre(listed("number", 1), listed("advance", 3)));
}

TEST(LinkedProgram, HasItsOwnKernelsInTheRecordAndNoneOfTwofolds) {
  expectOneRecord(runProtected({"--require-all"}, kBoth));
}

TEST(LinkedProgram, HasAPartitionedCallInPlaceOfItsLaunches) {
  const std::string example = installedFile("bin/twofold").replace_filename("partitioned-clblast");
  if (!std::filesystem::exists(example)) GTEST_SKIP() << "the example needs CLBlast";
  const ProtectedRun result = runProtected({}, {example});
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  // The example's second call is wrong on purpose.
  EXPECT_THAT(result.kernels, ElementsAre(listed("(partitioned call)", 2)));
  EXPECT_EQ(result.faults.size(), 1U);
}

TEST(LinkedProgram, HasWhatItLaunchesOnAFaultOfAPartitionedCallInTheRecord) {
  const ProtectedRun result = runProtected({}, {installedFile("tests/launch_on_fault")});
  if (result.programStatus == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.programStatus, 0) << result.errors;
  EXPECT_THAT(result.kernels,
              testing::UnorderedElementsAre(listed("(partitioned call)", 1), listed("answer", 1)));
}

TEST(LinkedProgram, IsMeasuredUnderItsOwnProtectionOrNone) {
  const TemporaryDirectory directory;
  const auto measure = [&](const std::string& scheme) {
    return runTwofold({"inject", "--scheme", scheme, "--trials", "10", "--report",
                       directory.path() / scheme, "--", installedFile("tests/linked_program")});
  };
  const auto recordOf = [&](const std::string& scheme) {
    const SubprocessResult result = measure(scheme);
    EXPECT_EQ(result.status, 0) << result.errors;
    return nlohmann::json::parse(readFile(directory.path() / scheme));
  };
  EXPECT_GE(recordOf("none").at("outcomes").at("sdc"), 1);
  const nlohmann::json record = recordOf("diverse");
  // Twofold's own replicas and checker must not pass for kernels of the program.
  EXPECT_EQ(record.at("injectable_launches"), 1);
  EXPECT_EQ(record.at("by_kernel").size(), 1U);
  EXPECT_GE(record.at("detected_share").at("rate"), 0.5);
  EXPECT_THAT(measure("twice").errors,
              testing::HasSubstr("the program has chosen the scheme diverse, and the campaign"));
}

TEST(LinkedProgram, UsesTheRunsBundle) {
  const TemporaryDirectory directory;
  const Strings options{"--require-all", "--bundle", directory.path() / "bundle"};
  expectOneRecord(runProtected(options + Strings{"--freeze"}, kBoth));
  expectOneRecord(runProtected(options, kBoth,
                               {{"TWOFOLD_COMPILER", directory.path() / "missing"},
                                {"TWOFOLD_CACHE_DIR", directory.path() / "cache"}}));
}

}  // namespace
}  // namespace twofold::test
