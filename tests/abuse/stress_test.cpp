// Many threads and long runs, through the interceptor of the client that STRESS_CLIENT names.
#include "intercept/protected_run.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

bool plantsFault(const Strings& options) { return std::ranges::count(options, "--fault") != 0; }

ProtectedRun runScenario(const Strings& options, const std::string& scenario, size_t rounds,
                         const EnvironmentChanges& environment) {
  const std::string client = environmentValue("STRESS_CLIENT").value_or("opencl_client");
  ProtectedRun result =
      runProtected(options, {installedFile("tests/" + client), scenario, std::to_string(rounds)},
                   environment, std::chrono::minutes(rounds < 10'000 ? 5 : 50));
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  return result;
}

uint64_t protectedLaunches(const ProtectedRun& result) {
  uint64_t launches = 0;
  for (const ListedKernel& kernel : result.kernels) {
    launches += kernel.reason.empty() ? kernel.launches : 0;
    EXPECT_EQ(kernel.reason.empty(), kernel.name != "drawTickets") << kernel.reason;
  }
  return launches;
}

void runCrowd(const Strings& options, size_t rounds) {
  SCOPED_TRACE(join(options, " "));
  const ProtectedRun result = runScenario(
      options, "Crowd", rounds,
      {{"CLIENT_NO_USER_EVENTS", plantsFault(options) ? std::optional("1") : std::nullopt}});
  EXPECT_EQ(result.output, formatted("{}\n", protectedLaunches(result)));
  EXPECT_EQ(result.faults.size(), plantsFault(options) ? 1 : 0);
}

void expectFlat(const std::string& scenario, size_t rounds) {
  // glibc counts the freed blocks in its threads' caches as in use, which varies by tens of KiB.
  const ProtectedRun result =
      runScenario({}, scenario, rounds, {{"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"}});
  EXPECT_EQ(protectedLaunches(result), rounds);
  std::printf("%s, halfway and at the end:\n%s", scenario.c_str(), result.output.c_str());
}

TEST(Crowd, GetsItsResultsAndEveryLaunchIsAccountedFor) { runCrowd({}, 30); }

TEST(Crowd, OutlivesAFault) {
  runCrowd({"--checkpoint", "--fault", "kernel=advance,launch=60,replica=0"}, 20);
}

TEST(Crowd, AtLengthUnderOtherSchemes) {
  for (const char* scheme : {"diverse-full", "twice", "intra-permute", "inter-fp", "auto"})
    runCrowd({"--scheme", scheme}, 60);
  runCrowd({"--placement", "self", "--guard", "auto"}, 60);
}

TEST(Memory, StaysFlat) {
  expectFlat("EndlessLaunches", 4096);
  expectFlat("FreshBuffers", 2000);
  expectFlat("FreshPrograms", 200);
}

TEST(Memory, AtLengthStaysFlatOverAMillionLaunches) { expectFlat("EndlessLaunches", 1'000'000); }

TEST(Memory, AtLengthStaysFlatOverFreshObjects) {
  expectFlat("FreshBuffers", 10'000);
  expectFlat("FreshPrograms", 10'000);
}

}  // namespace
}  // namespace twofold::test
