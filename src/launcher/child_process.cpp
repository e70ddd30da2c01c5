#include "launcher/child_process.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

int awaitExit(pid_t child, const FileDescriptor& signals, const Patrol& patrol) {
  for (auto nextLook = Clock::now();;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(nextLook - Clock::now()).count();
    std::array<pollfd, 2> waits{{{signals.get(), POLLIN}, {patrol.wakeUp, POLLIN}}};
    poll(waits.data(), waits.size(), patrol.look ? std::max(0, static_cast<int>(left)) : -1);
    if (patrol.look && (waits[1].revents != 0 || Clock::now() >= nextLook)) {
      const auto pause = patrol.look();
      nextLook = Clock::now() + pause;
    }
    signalfd_siginfo received{};
    if (read(signals.get(), &received, sizeof received) <= 0) continue;
    const auto signal = static_cast<int>(received.ssi_signo);
    // The others are orphans that this process has adopted.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return shellStatus(status);
    }
    // A terminal signals the whole process group, so the child has those already. Only when it
    // closes does it tell the leader of its session alone.
    const bool fromProcess = received.ssi_code <= 0 && std::cmp_not_equal(received.ssi_pid, child);
    const bool hungUp = signal == SIGHUP && received.ssi_code == SI_KERNEL && getsid(0) == getpid();
    if (signal != SIGCHLD && (fromProcess || hungUp)) kill(child, signal);
  }
}

}  // namespace

ChildResult runInForeground(const std::vector<std::string>& command,
                            const EnvironmentChanges& environment, const Patrol& patrol) {
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM,
                           SIGTERM, SIGXCPU, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, &before);
  const auto onChildExit = std::signal(SIGCHLD, SIG_DFL);
  const FileDescriptor received(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!received) throwSystemError("cannot wait for signals");

  const std::vector<std::string> variables = changedEnvironment(environment);
  const std::vector<char*> arguments = execArray(command);
  const std::vector<char*> variableArray = execArray(variables);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("cannot create a pipe");
  const FileDescriptor failures(ends[0]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kCannotExecute);
    std::signal(SIGCHLD, onChildExit);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    execvpe(arguments[0], arguments.data(), variableArray.data());
    const int error = errno;
    _exit(write(ends[1], &error, sizeof error) > 0 && error == ENOENT ? kNotFound : kCannotExecute);
  }
  close(ends[1]);
  if (child < 0) throwSystemError("cannot start " + command.front());
  // A closed stderr must not cost the record.
  std::signal(SIGPIPE, SIG_IGN);

  int error = 0;
  const bool started = read(failures.get(), &error, sizeof error) <= 0;
  if (!started) {
    printMessage(
        formatted("cannot run '{}': {}", command.front(), std::generic_category().message(error)));
  }
  return {awaitExit(child, received, patrol), started};
}

}  // namespace twofold
