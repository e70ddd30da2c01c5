// Every process of a run is protected and recorded, or the run is not `checked`.
#include <thread>

#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "intercept/protected_run.h"
#include "report/unwrapped.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Strings kClient = client({"InPlace"});

/// In the script, "$@" is the client, which launches three times.
ProtectedRun runScript(const std::string& script, const EnvironmentChanges& environment = {}) {
  return runProtected({"--require-all"}, Strings{"sh", "-c", script, "sh"} + kClient, environment);
}

void expectChecked(const ProtectedRun& result, uint64_t launches = 3) {
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.verdict, "checked");
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", launches)));
  EXPECT_THAT(result.notes, IsEmpty());
}

void expectGap(const ProtectedRun& result, const std::string& cause) {
  EXPECT_EQ(result.status, 87) << result.errors;
  EXPECT_EQ(result.programStatus, 0);
  EXPECT_EQ(result.verdict, "partly_checked");
  EXPECT_THAT(result.notes, Contains(HasSubstr(cause)));
  EXPECT_THAT(unwrapped(result.errors), testing::AllOf(HasSubstr(cause), HasSubstr("NOT seen")));
}

bool works(const Strings& command) {
  return run({.command = Strings{"env"} + command}).status == 0;
}

class Route : public testing::TestWithParam<const char*> {};

TEST_P(Route, KeepsTheChildProtectedWithTheRunsOptions) {
  const ProtectedRun result = runProtected(
      {"--require-all", "--scheme", "twice"},
      Strings{installedFile("tests/spawner"), GetParam(), "TWOFOLD_,LD_PRELOAD,OPENCL_LAYERS"} +
          kClient);
  expectChecked(result);
  EXPECT_EQ(result.kernels.at(0).scheme, "twice");
}

INSTANTIATE_TEST_SUITE_P(ClearedEnvironment, Route,
                         testing::Values("execve", "execv", "execvp", "execvpe", "execl", "execlp",
                                         "execle", "fexecve", "execveat", "vfork", "posix_spawn",
                                         "posix_spawnp", "system", "popen"),
                         [](const auto& route) { return route.param; });

TEST(Child, IsProtectedBehindEnvWithNoVariables) {
  expectChecked(
      runScript(R"(env -i PATH="$PATH" OCL_ICD_VENDORS="${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}" \
                             POCL_CACHE_DIR="${POCL_CACHE_DIR:-$HOME/.cache/pocl/kcache}" "$@")"));
}

TEST(Child, KeepsAPreloadOfItsOwnInFront) {
  const ProtectedRun result = runScript(
      R"(LD_PRELOAD=libm.so.6 OPENCL_LAYERS= sh -c 'echo "$LD_PRELOAD"; exec "$@"' sh "$@")");
  expectChecked(result);
  EXPECT_THAT(result.output, testing::MatchesRegex("libm.so.6:[^:]*libtwofold-intercept.so\n"));
}

TEST(Child, ThatPreloadsADriverGetsTwofoldInFrontOfIt) {
  const ProtectedRun result = runScript(
      R"(LD_PRELOAD="libOpenCL.so.1:$LD_PRELOAD" sh -c 'echo "$LD_PRELOAD"; exec "$@"' sh "$@")");
  expectChecked(result);
  EXPECT_THAT(result.output, testing::ContainsRegex("^[^:]*libtwofold-intercept.so:libOpenCL"));
}

TEST(Child, ThatPreloadsANamesakeGetsTwofoldToo) {
  const ProtectedRun result =
      runScript(R"(LD_PRELOAD="$LD_PRELOAD.old" sh -c 'echo "$LD_PRELOAD"' 2>/dev/null; "$@")");
  expectChecked(result);
  EXPECT_THAT(result.output, testing::EndsWith("libtwofold-intercept.so\n"));
}

TEST(Child, ThatKeptThePreloadButLostTheRunUnseenLeavesAGap) {
  expectGap(runScript(formatted(R"("$@"; '{}' syscall TWOFOLD_ "$@")",
                                installedFile("tests/spawner").string())),
            "opencl_client loaded a GPU's driver without Twofold");
}

TEST(Child, InAnOrdinaryPipelineLeavesNoGap) {
  const std::string plain = installedFile("tests/static_plain");
  expectChecked(runScript(formatted(
      R"("$@" | sort | cat; '{}' | grep -q plain; no-such-program 2>/dev/null; sleep 0.1 &)",
      plain)));
}

TEST(Child, ThatTheShellStartedBeforeTwofoldIsNotTheRuns) {
  const SubprocessResult result =
      run({.command = Strings{"sh", "-c", R"(sleep 600 >/dev/null & exec "$@")", "sh",
                              installedFile("bin/twofold"), "run", "--require-all", "--"} +
                      kClient,
           .ownGroup = true});
  EXPECT_EQ(result.status, 0) << result.errors;
}

TEST(Child, ThatOutlivesTheCommandLeavesAGap) {
  const ProtectedRun result = runScript(R"("$@"; setsid sleep 600 >/dev/null & echo $!)");
  const pid_t survivor = std::stoi(result.output);
  EXPECT_EQ(kill(survivor, SIGKILL), 0);
  expectGap(result, formatted("process {} (sleep) outlived the command", survivor));
}

TEST(Child, ThatIsStaticAndNamesADriverLeavesAGap) {
  const std::string program = installedFile("tests/static_with_driver");
  const ProtectedRun result = runScript(formatted(R"("$@"; '{}')", program));
  expectGap(result, program + " ran out of Twofold's sight, because it is statically linked");
  EXPECT_EQ(result.output, "libcuda.so.1\n");
  EXPECT_THAT(runProtected({}, {program}).notes, ElementsAre(HasSubstr("statically linked")));
}

TEST(Child, ThatLostThePreloadUnseenLeavesAGapHoweverShortItIs) {
  // After the pause, the regular looks are far further apart than the child lives.
  for (const char* pause : {"0", "6"}) {
    const std::string script =
        formatted(R"("$@"; sleep {}; '{}' syscall LD_PRELOAD,OPENCL_LAYERS "$@")", pause,
                  installedFile("tests/spawner").string());
    expectGap(runScript(script), "opencl_client loaded a GPU's driver without Twofold");
  }
}

TEST(Child, WhosePreloadStandsInAnotherVariableLeavesAGap) {
  expectGap(runScript(formatted(
                R"("$@"; OLD_LD_PRELOAD=$LD_PRELOAD '{}' syscall LD_PRELOAD,OPENCL_LAYERS "$@")",
                installedFile("tests/spawner").string())),
            "opencl_client loaded a GPU's driver without Twofold");
}

TEST(Stranger, ThatUsesADriverMeanwhileLeavesNoGap) {
  const std::jthread stranger([](const std::stop_token& stop) {
    while (!stop.stop_requested()) run({.command = kClient});
  });
  expectChecked(runScript(formatted(R"("$@"; '{}' syscall LD_PRELOAD /bin/sleep 1)",
                                    installedFile("tests/spawner").string())));
}

TEST(Child, ThatIsSetuidLeavesAGap) {
  const TemporaryDirectory directory;
  const fs::path program = directory.path() / "other";
  fs::copy_file("/bin/true", program);
  struct statvfs mount{};
  if (chown(program.c_str(), 65534, 65534) != 0 || statvfs(program.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0 ||
      readFile("/proc/self/status").find("NoNewPrivs:\t1") != std::string::npos) {
    GTEST_SKIP() << "no setuid program can be made here";
  }
  ASSERT_EQ(chmod(program.c_str(), 04755), 0);
  expectGap(runScript(formatted(R"("$@"; '{}')", program.string())), "privileges of another user");
}

TEST(Child, UnderAnotherRunLeavesAGap) {
  expectGap(runScript(formatted(R"("$@"; '{}' run --require-all -- "$@")",
                                installedFile("bin/twofold").string())),
            "another 'twofold run'");
}

TEST(Child, InAnotherNetworkNamespaceIsRecordedOrLeavesAGap) {
  if (!works({"unshare", "--net", "true"})) GTEST_SKIP() << "namespaces cannot be made here";
  expectChecked(runScript(R"(unshare --net "$@")"));
  const TemporaryDirectory directory;
  expectGap(runScript(R"("$@"; rm -r "$TMPDIR"/twofold-*; unshare --net "$@")",
                      {{"TMPDIR", directory.path()}}),
            "a sandbox cut it off");
}

TEST(Journals, OutlastACleanerOfTemporaryFiles) {
  const TemporaryDirectory directory;
  expectChecked(
      runScript(R"("$@"; rm -r "$TMPDIR"/twofold-*; "$@")", {{"TMPDIR", directory.path()}}), 6);
}

TEST(Journals, NeedNoTemporaryFolder) {
  expectChecked(runScript(R"(unset TMPDIR; "$@")", {{"TMPDIR", "/proc/no-such-folder"}}));
}

TEST(PoclsThreads, AreNotPinnedToCpusThatDoNotExist) {
  const std::string threads = std::to_string(sysconf(_SC_NPROCESSORS_CONF) + 1);
  for (const bool inChild : {false, true}) {
    const std::string setting = "POCL_MAX_PTHREAD_COUNT=" + threads;
    const Strings twofold{installedFile("bin/twofold"), "run", "--scheme", "twice", "--"};
    const Strings command = inChild ? twofold + Strings{"env", setting} + kClient
                                    : Strings{"env", setting} + twofold + kClient;
    const SubprocessResult result =
        run({.command = command, .environment = {{"POCL_AFFINITY", std::nullopt}}});
    EXPECT_EQ(result.status, 0) << result.errors;
  }
}

TEST(PoclsThreads, AreNotPinnedOutsideTheUsersMask) {
  if (!works({"taskset", "-c", "1", "true"})) GTEST_SKIP() << "there is no CPU 1 to keep to";
  const SubprocessResult result =
      run({.command = {"taskset", "-c", "1", installedFile("bin/twofold"), "run", "--", "sh", "-c",
                       "echo ${POCL_AFFINITY-unset}"},
           .environment = {{"POCL_AFFINITY", std::nullopt}}});
  EXPECT_EQ(result.output, "unset\n");
}

}  // namespace
}  // namespace twofold::test
