// `twofold devices`, and machines that cannot keep replicas apart.
#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

EnvironmentChanges onlyDriversIn(const TemporaryDirectory& directory) {
  return {{"OCL_ICD_VENDORS", directory.path() / ""},
          {"OCL_ICD_FILENAMES", std::nullopt},
          {"TWOFOLD_DEVICE", std::nullopt}};
}

TEST(Devices, ShowsTheUnitsAndTheSplit) {
  const SubprocessResult result = runTwofold({"devices"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, testing::StartsWith("device 0: "));
  EXPECT_THAT(result.output, ContainsRegex("units +[0-9]+\n"));
  EXPECT_THAT(result.output,
              ContainsRegex("replica 0 +[0-9]+ units?: [-0-9,]+\n +replica 1 +[0-9]+ units?: "));
}

TEST(Devices, SaysWhatIsMissing) {
  const SubprocessResult result =
      runTwofold({"devices"}, {{"TWOFOLD_COMPILER", "/dev/null/compiler"},
                               {"TWOFOLD_CACHE_DIR", "/dev/null/cache"},
                               {"CUDA_VISIBLE_DEVICES", "-1"}});
  EXPECT_THAT(result.output, ContainsRegex("cannot work here:\n +CUDA +[^\n]*(driver|toolkit)"));
  EXPECT_THAT(result.output, HasSubstr("/dev/null/compiler"));
  EXPECT_THAT(result.output, HasSubstr("set TWOFOLD_CACHE_DIR"));
}

TEST(NoDevice, GetsOneLine) {
  const TemporaryDirectory empty;
  expectRefusal(runTwofold({"devices"}, onlyDriversIn(empty)), 125, "there is no OpenCL device");
}

TEST(NoDevice, LeavesTheProgramItsOwnError) {
  const TemporaryDirectory empty;
  const ProtectedRun result = runProtected({}, client({"InPlace"}), onlyDriversIn(empty));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("status -1001"));  // CL_PLATFORM_NOT_FOUND_KHR
  EXPECT_EQ(result.verdict, "nothing_checked");
}

class OneUnit : public testing::Test {
 protected:
  void SetUp() override {
    const auto driver = tryReadFile("/etc/OpenCL/vendors/pocl.icd");
    if (!driver) GTEST_SKIP() << "only PoCL can be limited to one unit, and it is not installed";
    replaceFile(vendors.path() / "pocl.icd", *driver);
    environment["POCL_MAX_PTHREAD_COUNT"] = "1";
    environment["POCL_CPU_MAX_CU_COUNT"] = "1";  // Its name since PoCL 4.
  }

  TemporaryDirectory vendors;
  EnvironmentChanges environment = onlyDriversIn(vendors);
};

TEST_F(OneUnit, RunListsTheLaunches) {
  const ProtectedRun result = runProtected({}, client({"InPlace"}), environment);
  EXPECT_EQ(result.status, 87) << result.errors;
  EXPECT_EQ(result.programStatus, 0);
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3, "one compute unit")));
  EXPECT_EQ(runProtected({"--require-all"}, client({"InPlace"}), environment).status, 87);
}

TEST_F(OneUnit, TwiceStillChecks) {
  const ProtectedRun result = runProtected({"--scheme", "twice"}, client({"InPlace"}), environment);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
}

TEST_F(OneUnit, DevicesFails) {
  const SubprocessResult result = runTwofold({"devices"}, environment);
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, testing::MatchesRegex("twofold: [^\n]*one compute unit[^\n]*\n"));
}

}  // namespace
}  // namespace twofold::test
