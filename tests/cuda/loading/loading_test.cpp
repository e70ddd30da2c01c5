// However a process gets at the driver, it finds what it would unprotected, and is recorded.
#include <unistd.h>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const EnvironmentChanges kNoPtxas{{"FAKE_CUDA_PTXAS", std::nullopt}};

Strings host(const Strings& steps) { return Strings{installedFile("tests/plugin_host")} + steps; }

ProtectedRun expectSameAsUnprotected(const Strings& steps, const Strings& options) {
  const SubprocessResult plain = run({.command = host(steps), .environment = kNoPtxas});
  EXPECT_EQ(plain.status, 0) << plain.errors;
  ProtectedRun result = runProtected(options, host(steps), kNoPtxas);
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, plain.output);
  return result;
}

void expectProtected(const Strings& steps, uint64_t launches = 4) {
  const ProtectedRun result =
      expectSameAsUnprotected(steps, {"--require-all", "--scheme", "twice"});
  ASSERT_THAT(result.kernels, ElementsAre(listed("count", launches)));
  EXPECT_EQ(result.kernels[0].scheme, "twice");
}

TEST(Plugin, IsProtected) { expectProtected({"plain", "is-loaded"}); }
TEST(Plugin, IsProtectedWithDeepBinding) { expectProtected({"deep", "is-loaded"}); }
TEST(Plugin, IsProtectedWithDeepAndLazyBinding) { expectProtected({"deep-lazy"}); }
TEST(Plugin, IsProtectedEachTimeItIsOpened) { expectProtected({"deep", "deep", "deep-lazy"}, 12); }
TEST(Plugin, IsProtectedBesideAGlobalDriver) { expectProtected({"global-driver", "deep"}); }
TEST(Plugin, IsProtectedInANamespaceOfItsOwn) { expectProtected({"clearenv", "namespace"}); }
TEST(Plugin, ThatIsMissingGivesTheLoadersError) { expectProtected({"deep-missing", "plain"}); }

TEST(Process, IsProtectedAfterClearingItsEnvironment) { expectProtected({"clearenv", "plain"}); }
TEST(Process, IsProtectedAfterClosingItsDescriptors) {
  expectProtected({"close", "plain", "close", "plain"}, 8);
}

TEST(Probe, FindsNoDriverThatIsNotThere) {
  expectSameAsUnprotected({"probe", "local-driver", "probe", "global-driver", "probe"},
                          {"--allow-unchecked"});
}

TEST(Process, OfAnotherUserHasItsFaultRecordedAndGetsNoAccess) {
  if (geteuid() != 0 ||
      run({.command = host({"nobody", "plain"}), .environment = kNoPtxas}).output != "4 host\n")
    GTEST_SKIP() << "this needs root, and a build that other users can read";
  const TemporaryDirectory directory;
  const std::filesystem::path cache = directory.path() / "cache";
  std::filesystem::permissions(directory.path(), std::filesystem::perms::all);
  const ProtectedRun result = runProtected(
      {"--fault", "kernel=count", "--on-mismatch", "stop", "--log", directory.path() / "log"},
      Strings{"sh", "-c", R"("$@"; exit 0)", "sh"} + host({"nobody", "plain"}),
      {{"TWOFOLD_CACHE_DIR", cache}, {"FAKE_CUDA_PTXAS", std::nullopt}});
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.faults.size(), 1);
  EXPECT_THAT(result.notes, Contains(HasSubstr("its events are not in that log")));
  EXPECT_EQ(std::filesystem::status(cache).permissions(), std::filesystem::perms::owner_all);
}

}  // namespace
}  // namespace twofold::test
