// A program that links the library, under `twofold run`.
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
