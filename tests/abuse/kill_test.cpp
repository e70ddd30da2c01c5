// Signals, and kills at random moments. The test adopts all orphans, and so sees what is left.
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

bool eventually(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 30'000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

std::vector<pid_t> descendantsOf(pid_t parent) {
  std::vector<pid_t> all;
  std::error_code gone;
  for (fs::directory_iterator task(formatted("/proc/{}/task", parent), gone), end;
       !gone && task != end; task.increment(gone)) {
    std::ifstream children(task->path() / "children");
    for (pid_t child = 0; children >> child;) {
      all.push_back(child);
      std::ranges::copy(descendantsOf(child), std::back_inserter(all));
    }
  }
  return all;
}

/// 0 if this test has started none.
pid_t findProcess(const std::string& name) {
  for (const pid_t process : descendantsOf(getpid())) {
    if (tryReadFile(formatted("/proc/{}/comm", process)) == name + "\n") return process;
  }
  return 0;
}

class Kill : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists("/proc/thread-self/children")) GTEST_SKIP() << "/proc lists no children here";
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  void TearDown() override { expectNoProcessLeft(); }

  std::string file(const char* name) const { return directory_.path() / name; }

  /// In a session of its own, to which `input` belongs if it is a terminal.
  void start(const Strings& arguments, const char* input = "/dev/null") {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, input, O_RDWR, 0);
    posix_spawn_file_actions_addopen(&actions, 1, file("output").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    const Strings command = Strings{installedFile("bin/twofold")} + arguments;
    if (posix_spawn(&twofold, command[0].c_str(), &actions, &attributes, execArray(command).data(),
                    execArray(changedEnvironment(environment)).data()) != 0)
      throw std::runtime_error("cannot start " + command[0]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  bool hasEnded() const {
    siginfo_t end{};
    waitid(P_PID, twofold, &end, WEXITED | WNOHANG | WNOWAIT);
    return end.si_pid != 0;
  }

  /// -1 if it does not end.
  int awaitStatus() const {
    int status = 0;
    const bool ended = eventually([&] { return waitpid(twofold, &status, WNOHANG) == twofold; });
    return ended ? shellStatus(status) : -1;
  }

  pid_t awaitProcess(const std::string& name) const {
    pid_t found = 0;
    eventually([&] { return (found = findProcess(name)) != 0 || hasEnded(); });
    return found;
  }

  static void expectNoProcessLeft() {
    if (eventually([] { return waitpid(-1, nullptr, WNOHANG) < 0; })) return;
    for (const pid_t process : descendantsOf(getpid())) {
      ADD_FAILURE() << "left behind: " << readFile(formatted("/proc/{}/comm", process));
      kill(process, SIGKILL);
    }
  }

  void killAtRandom(const Strings& arguments, const std::string& victim,
                    std::chrono::microseconds latest) {
    start(arguments);
    const pid_t process = victim == "twofold" ? twofold : awaitProcess(victim);
    std::this_thread::sleep_for(latest * (random_() % 1000) / 1000);
    if (process != 0 && findProcess(victim) == process) kill(process, SIGKILL);
  }

  void killRuns(int rounds);
  void killCampaigns(int rounds);

 private:
  TemporaryDirectory directory_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): failures should repeat

 protected:
  pid_t twofold = 0;
  EnvironmentChanges environment{{"TMPDIR", file("")}};
};

std::chrono::microseconds timeOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
}

void Kill::killRuns(int rounds) {
  environment["TWOFOLD_CACHE_DIR"] = file("cache");
  const auto expectCleanRun = [&] {
    const ProtectedRun result = runProtected({}, client({"InPlace"}), environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.kernels, testing::ElementsAre(listed("advance", 3)));
    EXPECT_THAT(result.notes, IsEmpty());
  };
  const auto coldRun = [&] {
    fs::remove_all(file("cache"));
    return timeOf(expectCleanRun);
  };
  // The first also fills the driver's own cache.
  coldRun();
  const std::chrono::microseconds length = coldRun();
  int hits = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string victim = Strings{"twofold", "opencl_client", "twofold-compile"}[round % 3];
    SCOPED_TRACE(formatted("round {}, {}", round, victim));
    fs::remove_all(file("cache"));
    fs::remove(file("run.json"));
    killAtRandom(Strings{"run", "--report", file("run.json"), "--"} + client({"InPlace"}), victim,
                 victim == "twofold-compile" ? 20ms : length);
    const int status = awaitStatus();
    expectNoProcessLeft();
    EXPECT_THAT(status, testing::AnyOf(0, victim == "twofold-compile" ? 87 : 128 + SIGKILL));
    if (victim != "twofold" || fs::exists(file("run.json"))) {
      const SubprocessResult report = runTwofold({"report", file("run.json")});
      EXPECT_EQ(report.status, 0) << report.errors;
      if (victim != "twofold")
        EXPECT_THAT(readFile(file("run.json")), testing::Not(HasSubstr("incomplete")));
    }
    hits += status != 0 || readFile(file("output")).find("compiler crashed") != std::string::npos;
    expectCleanRun();
  }
  EXPECT_GE(hits, rounds / 3);
}

void Kill::killCampaigns(int rounds) {
  const auto campaign = [&](const char* report) {
    return Strings{"inject", "--scheme", "none", "--trials", "6", "--report", file(report), "--"} +
           client({"InPlace"});
  };
  // They are in the order of their numbers, and under this scheme hold no times.
  const auto trialsAfter = [&](const char* report) {
    const SubprocessResult result = runTwofold(campaign(report), environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    const std::string record = readFile(file(report));
    std::string trials = record.substr(record.rfind(R"("trials")"));
    // Which unit ran a group is chance.
    for (size_t at = 0; (at = trials.find(", on unit", at)) != std::string::npos;)
      trials.erase(at, trials.find('"', at) - at);
    return trials;
  };
  const std::string expected = trialsAfter("whole.json");
  const std::chrono::microseconds length = timeOf([&] { trialsAfter("timed.json"); });
  for (int round = 0; round < rounds; ++round) {
    fs::remove(file("killed.json"));
    killAtRandom(campaign("killed.json"), "twofold", length);
    awaitStatus();
    expectNoProcessLeft();
    EXPECT_EQ(trialsAfter("killed.json"), expected) << "round " << round;
  }
}

TEST_F(Kill, DamagesNoCacheOrRecordOfARun) { killRuns(6); }
TEST_F(Kill, AtLengthDamagesNoCacheOrRecordOfARun) { killRuns(150); }
TEST_F(Kill, AtLengthChangesNoTrialOfACampaign) { killCampaigns(25); }

TEST_F(Kill, OfACampaignEndsItsProgramAndAllThatThisStarted) {
  for (const char* wrapper : {"env", "setsid"}) {
    // It writes more than a pipe holds, and so sleeps only once Twofold has turned to it.
    start({"inject", "--", wrapper, "sh", "-c", "head -c 200000 /dev/zero; sleep 600; :"});
    ASSERT_NE(awaitProcess("sleep"), 0);
    kill(twofold, SIGKILL);
    expectNoProcessLeft();
  }
}

TEST_F(Kill, AtATimeOutAlsoReachesAProgramThatClosedItsOutput) {
  start({"inject", "--timeout", "1", "--", "sh", "-c", "exec >&-; sleep 600; :"});
  EXPECT_EQ(awaitStatus(), 125);
  EXPECT_THAT(readFile(file("output")), HasSubstr("longer than --timeout"));
}

TEST_F(Kill, OfTheCallerEndsACompilerThatIsBusyOrStillStarting) {
  // Opening the pipe blocks.
  ASSERT_EQ(mkfifo(file("never.h").c_str(), 0600), 0);
  replaceFile(file("k.cl"), "#include \"never.h\"\n");
  replaceFile(file("late"), formatted("#!/bin/sh\nsleep 0.2; exec '{}'\n",
                                      installedFile("bin/twofold-compile").string()));
  fs::permissions(file("late"), fs::perms::owner_all);
  environment["TWOFOLD_COMPILER"] = file("late");
  for (const char* moment : {"sleep", "twofold-compile"}) {
    start({"compile", file("k.cl")});
    ASSERT_NE(awaitProcess(moment), 0);
    kill(twofold, SIGKILL);
    expectNoProcessLeft();
  }
}

class Signal : public Kill {
 protected:
  void startProgramThatCatches(int signal, const char* input = "/dev/null") {
    start({"run", "--report", file("run.json"), "--", "sh", "-c",
           formatted("trap 'kill $!; wait; exit 42' {}; sleep 600 & wait", signal)},
          input);
    ASSERT_NE(awaitProcess("sleep"), 0);
  }

  void expectCaught() const {
    EXPECT_EQ(awaitStatus(), 42);
    EXPECT_THAT(readFile(file("run.json")), HasSubstr(R"("program_status": 42)"));
  }
};

TEST_F(Signal, ReachesTheProgram) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM,
                           SIGXCPU, SIGWINCH, SIGRTMIN + 1}) {
    SCOPED_TRACE(signal);
    startProgramThatCatches(signal);
    kill(twofold, signal);
    expectCaught();
  }
}

// As under `ssh -t`, where only the leader of the session is told.
TEST_F(Signal, OfAClosedTerminalReachesTheProgram) {
  FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal || unlockpt(terminal.get()) != 0) GTEST_SKIP() << "there is no pseudo-terminal";
  startProgramThatCatches(SIGHUP, ptsname(terminal.get()));
  terminal = FileDescriptor();
  expectCaught();
}

}  // namespace
}  // namespace twofold::test
