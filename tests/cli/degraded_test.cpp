// When Twofold's own parts fail, the program still runs, and the record says what was lost.
#include "intercept/protected_run.h"
#include "support/files.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Degraded : public testing::Test {
 protected:
  /// With a cache of its own, which starts empty.
  ProtectedRun runClient(const Strings& options = {},
                         const Strings& command = client({"InPlace"})) {
    environment.emplace("TWOFOLD_CACHE_DIR", cache);
    ProtectedRun result = runProtected(options, command, environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result;
  }

  void replaceCompiler(const std::string& script) {
    const fs::path compiler = directory.path() / "compiler";
    replaceFile(compiler, "#!/bin/sh\n" + script + "\n");
    fs::permissions(compiler, fs::perms::owner_all);
    environment["TWOFOLD_COMPILER"] = compiler;
  }

  TemporaryDirectory directory;
  fs::path cache = directory.path() / "cache";
  EnvironmentChanges environment;
};

TEST(BrokenKernel, GetsTheDriversOwnErrorAndLog) {
  const ProtectedRun result = runProtected({}, client({"BrokenSource"}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, testing::StartsWith("-11\n"));  // CL_BUILD_PROGRAM_FAILURE
  EXPECT_THAT(result.output, HasSubstr("undeclared"));
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 1)));
}

TEST_F(Degraded, CompilerCrashIsListedAndNotCached) {
  replaceCompiler("kill -KILL $$");
  EXPECT_THAT(runClient({"--allow-unchecked"}).kernels,
              ElementsAre(listed("advance", 3, "compiler crashed")));
  environment.erase("TWOFOLD_COMPILER");
  EXPECT_THAT(runClient().kernels, ElementsAre(listed("advance", 3)));
}

TEST_F(Degraded, CompilerThatWritesNonsense) {
  replaceCompiler("echo nonsense");
  EXPECT_THAT(runClient({"--allow-unchecked"}).kernels,
              ElementsAre(listed("advance", 3, "compiler crashed")));
}

TEST_F(Degraded, CompilerTimeOut) {
  replaceCompiler("exec sleep 600");
  environment["TWOFOLD_COMPILE_TIMEOUT"] = "1";
  EXPECT_THAT(runClient({"--allow-unchecked"}).kernels,
              ElementsAre(listed("advance", 3, "took more than 1 s")));
}

TEST_F(Degraded, MissingCompiler) {
  environment["TWOFOLD_COMPILER"] = directory.path() / "missing";
  EXPECT_THAT(runClient({"--allow-unchecked"}).kernels,
              ElementsAre(listed("advance", 3, "cannot start")));
}

TEST_F(Degraded, WarmCacheNeedsNoCompiler) {
  runClient();
  replaceCompiler("exit 1");
  EXPECT_THAT(runClient().kernels, ElementsAre(listed("advance", 3)));
}

TEST(MirrorLimit, ListsOnlyWhatDoesNotFit) {
  for (const auto& [limit, reason] : {std::pair{"4095", "no memory for a mirror"}, {"4KiB", ""}}) {
    const ProtectedRun result =
        runProtected({"--mirror-limit", limit, "--allow-unchecked"}, client({"InPlace"}));
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3, reason)));
  }
}

TEST_F(Degraded, DamagedCacheIsRebuilt) {
  EXPECT_THAT(runClient().notes, ElementsAre());
  for (const auto& entry : fs::directory_iterator(cache)) {
    if (entry.is_regular_file()) fs::resize_file(entry, fs::file_size(entry) / 2);
  }
  const ProtectedRun damaged = runClient();
  EXPECT_THAT(damaged.kernels, ElementsAre(listed("advance", 3)));
  EXPECT_THAT(damaged.notes, ElementsAre(HasSubstr("damaged entries")));
  EXPECT_THAT(damaged.errors, HasSubstr("note: damaged entries"));
  EXPECT_THAT(runClient().notes, ElementsAre());
}

TEST_F(Degraded, UnwritableCacheCostsOnlyTime) {
  replaceFile(cache, "a file, which not even root can use as a directory");
  const ProtectedRun result = runClient();
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("cannot be written (Not a directory)")));
}

TEST_F(Degraded, ConcurrentProcessesShareAColdCache) {
  const ProtectedRun result = runClient(
      {}, Strings{"sh", "-c", R"("$@" & "$@" & "$@" & wait)", "sh"} + client({"InPlace"}));
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 9)));
  EXPECT_THAT(result.notes, ElementsAre());
  EXPECT_THAT(result.errors, testing::Not(HasSubstr("expected")));
}

}  // namespace
}  // namespace twofold::test
