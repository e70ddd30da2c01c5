// What is told of a job while it runs.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "cli/refusal.h"
#include "monitor/announcer.h"
#include "monitor/metrics.h"
#include "monitor/refreshed_file.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

RunOutcome watchedJob() {
  return {.record = {.kernels = {{.name = "gemm",
                                  .device = "H100 (CUDA)",
                                  .launches = 1000,
                                  .unprotectedReason = "not drawn",
                                  .seconds = 2,
                                  .deviceUuid = "GPU-b",
                                  .reasonCode = "not_sampled",
                                  .sampling = {10, 0, 1, 0.5, 0.25}}},
                     .devices = {{"H100 (CUDA)", "GPU-b", "0000:3B:00.0"}, {"H100", "GPU-b"}},
                     .processes = {{.id = 7, .rank = 3}}},
          .origin = {.host = "node1"},
          .watch = WatchLimits{0.01}};
}

FaultRecord faultIn(uint64_t launch, std::vector<uint32_t> badUnits = {}) {
  return {.kernel = "gemm",
          .launch = launch,
          .description = "it differs",
          .device = "H100 (CUDA)",
          .deviceUuid = "GPU-b",
          .process = 7,
          .badUnits = std::move(badUnits)};
}

TEST(Announcer, TellsOfAFaultAndThenOfItsUnitOnceEach) {
  Announcer announcer(/*isQuiet=*/true);
  RunOutcome job = watchedJob();
  job.record.faults = {faultIn(1)};
  EXPECT_EQ(announcer.newsIn(job), "twofold: fault on node1, rank 3, GPU-b: it differs\n");
  job.record.faults = {faultIn(1, {17})};
  job.record.faults[0].resolution = "it recurs";
  EXPECT_EQ(announcer.newsIn(job),
            "twofold: on node1: it recurs\ntwofold: bad unit 17 on node1, rank 3, GPU-b\n");
  EXPECT_EQ(announcer.newsIn(job), "");
}

TEST(Announcer, DoesNotFloodButMissesNoUnit) {
  Announcer announcer(/*isQuiet=*/false);
  RunOutcome job = watchedJob();
  for (uint64_t index = 0; index < 500; ++index) {
    job.record.faults.push_back(faultIn(index, {index == 499 ? 5U : 17U}));
    job.record.kernels.push_back({.name = formatted("k{}", index),
                                  .launches = 1,
                                  .unprotectedReason = formatted("why {}", index),
                                  .reasonCode = "collective"});
    job.record.gaps.push_back(formatted("gap {}", index));
  }
  const std::string news = announcer.newsIn(job);
  EXPECT_LE(std::ranges::count(news, '\n'), 20);
  EXPECT_THAT(news, AllOf(HasSubstr("bad unit 5 "), HasSubstr("skipping k0: why 0"),
                          HasSubstr("gap 0"), Not(HasSubstr("not drawn"))));
  job.record.faults.clear();
  EXPECT_EQ(Announcer(/*isQuiet=*/true).newsIn(job), "");
}

TEST(Metrics, HaveOneSeriesForAGpuWithTheLabelsOfDcgm) {
  RunOutcome job = watchedJob();
  job.record.faults = {faultIn(1, {17}), faultIn(2, {17})};
  const std::string labels =
      R"({gpu="1",UUID="GPU-b",pci_bus_id="00000000:3B:00.0",device="nvidia1",modelName="H100",)"
      R"(hostname="node1",hpc_job="a\"b\\c??",mode="watch",pid="9")";
  const Strings lines = split(toMetrics(job, {"a\"b\\c\n\xff", 9, {"GPU-a", "GPU-b"}, 5}), "\n");
  EXPECT_THAT(
      lines, testing::IsSupersetOf(
                 {"twofold_compared_launches_total" + labels + "} 10",
                  "twofold_compared_ratio" + labels + "} 0.25",
                  "twofold_overhead_seconds_total" + labels + "} 0.25",
                  "twofold_mismatches_total" + labels + "} 2", "twofold_bad_units" + labels + "} 1",
                  "twofold_bad_unit_info" + labels + R"(,unit="17",rank="3"} 1)"}));
  EXPECT_THAT(lines, testing::Contains(testing::StartsWith("twofold_launches_total")).Times(1));
}

TEST(RefreshedFile, KeepsALinkAndWhatAnotherProgramWrote) {
  const TemporaryDirectory directory;
  const auto link = directory.path() / "link";
  std::filesystem::create_symlink("target", link);
  RefreshedFile file(link, "first");
  file.refresh("second");
  EXPECT_EQ(readFile(directory.path() / "target"), "second");
  replaceFile(link, "");
  file.refresh("third");
  EXPECT_EQ(readFile(link), "");
}

// A port of loopback, which is taken while this exists.
struct TakenPort {
  TakenPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(holder.get(), generic, size), 0);
    getsockname(holder.get(), generic, &size);
    number = std::to_string(ntohs(address.sin_port));
  }

  FileDescriptor holder{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string number;
};

TEST(Monitor, TellsAllWhileTheJobRunsSoThatAKillLosesLittle) {
  const TemporaryDirectory directory;
  const std::string port = TakenPort().number;
  const std::string script = R"sh(cd "$TMPDIR"; "${@:3}"
    until grep -qs 'compared_launches_total.* 3$' *.prom; do sleep 0.1; done
    "$1" status | grep " $PPID "
    exec 3<>/dev/tcp/127.0.0.1/$2; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3
    kill -KILL $PPID)sh";
  const std::string record = directory.path() / "record.json";
  const SubprocessResult result =
      runTwofold(Strings{"run", "--on-mismatch", "continue", "--fault", "bit=1", "--report", record,
                         "--metrics-listen", port, "--metrics-file", directory.path() / "job.prom",
                         "--", "bash", "-c", script, "bash", installedFile("bin/twofold"), port} +
                     client({"InPlace"}),
                 {{"TMPDIR", directory.path()}});
  EXPECT_THAT(result.errors, HasSubstr("twofold: fault on "));
  EXPECT_THAT(result.output, AllOf(ContainsRegex(" run +0:0[0-9:]+ +3 +100% +1 +bash -c"),
                                   HasSubstr("200 OK"), ContainsRegex("twofold_running[^\n]* 1\n"),
                                   ContainsRegex("twofold_launches_total[^\n]* 3\n")));
  EXPECT_THAT(readFile(record),
              AllOf(HasSubstr(R"("verdict": "incomplete")"), HasSubstr(R"("detected": 1)")));
  EXPECT_THAT(runTwofold({"report", record}).output, HasSubstr("INCOMPLETE"));
}

TEST(Monitor, LeavesTheLastMetricsAndReplacesNoOtherFile) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "job.prom";
  const Strings watch{"watch", "--metrics-file", file, "--", "true"};
  for (int job = 0; job < 2; ++job) {
    EXPECT_EQ(runTwofold(watch).status, 87);
    EXPECT_THAT(readFile(file), ContainsRegex("twofold_running[^\n]* 0\n"));
  }
  replaceFile(file, "# HELP node_load1 Load.\n");
  expectRefusal(runTwofold(watch), 125, "--metrics-file");
}

TEST(Monitor, RefusesAnAddressBeforeTheProgramRuns) {
  const TakenPort taken;
  for (const auto& [address, text] : {std::pair{taken.number, "Address already in use"},
                                      {"99999", "from 1 to 65535"},
                                      {"", "is empty"}})
    expectRefusal(runTwofold({"run", "--metrics-listen", address, "--", "echo", "ran"}), 125, text);
}

}  // namespace
}  // namespace twofold::test
