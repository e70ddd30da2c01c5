#include "support/subprocess.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"

namespace twofold {
namespace {

// Files in memory, unlike pipes, can neither fill up nor raise SIGPIPE in the host program.
FileDescriptor memoryFile(std::string_view contents) {
  FileDescriptor file(memfd_create("twofold", MFD_CLOEXEC));
  if (!file) throwSystemError("cannot create a file in memory");
  writeAll(file.get(), contents, "a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::array<FileDescriptor, 2> createPipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("cannot create a pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

// The group 0 is a new one.
thread_local bool isSpawning = false;

pid_t spawn(const Subprocess& process, const std::array<int, 3>& streams,
            std::optional<pid_t> group) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
  }
  const std::vector<std::string> environment = changedEnvironment(process.environment);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (group) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setpgroup(&attributes, *group);
  }
  pid_t child = 0;
  isSpawning = true;
  const int error = posix_spawnp(&child, process.command.front().c_str(), &actions, &attributes,
                                 execArray(process.command).data(), execArray(environment).data());
  isSpawning = false;
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) throwSystemError("cannot start " + process.command.front());
  return child;
}

// A process group that ends with this object, and also when this process is killed: its leader is
// a shell that waits for a pipe to close.
class ProcessGroup {
 public:
  ProcessGroup() : pipe_(createPipe()) {
    const FileDescriptor discarded = memoryFile("");
    leader_ =
        spawn({.command = {"/bin/sh", "-c", R"(trap '' HUP INT TERM; read -r member; read -r end
                                  kill -s KILL -- ${member:+"-$member"} 0)"}},
              {pipe_[0].get(), discarded.get(), discarded.get()}, 0);
  }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() {
    if (member_ != 0) kill(-member_, SIGKILL);
    kill(-leader_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(leader_, nullptr, 0));
  }

  pid_t id() const { return leader_; }
  /// Also ends a group that this member makes for itself, as `timeout` and `setsid` do.
  void follow(pid_t member) {
    member_ = member;
    writeAll(pipe_[1].get(), std::to_string(member) + "\n", "a pipe");
  }

 private:
  std::array<FileDescriptor, 2> pipe_;
  pid_t leader_ = 0;
  pid_t member_ = 0;
};

// Returns false if the deadline came first. The child keeps its id until it is reaped.
bool awaitEnd(pid_t child, std::chrono::steady_clock::time_point deadline) {
  using std::chrono::microseconds;
  for (microseconds pause(50);; pause = std::min(pause * 5 / 4, microseconds(10'000))) {
    siginfo_t end{};
    if (waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0)
      return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
}

// Returns false if the deadline came before the end of the stream.
bool drain(int stream, std::chrono::steady_clock::time_point deadline, std::string& bytes) {
  std::array<char, 16384> block{};
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return false;
    pollfd request{.fd = stream, .events = POLLIN};
    if (poll(&request, 1, static_cast<int>(left.count())) <= 0) continue;
    const ssize_t count = read(stream, block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return true;
    bytes.append(block.data(), static_cast<size_t>(count));
  }
}

}  // namespace

std::vector<std::string> changedEnvironment(const EnvironmentChanges& changes) {
  std::vector<std::string> environment;
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) environment.push_back(text);
  }
  for (const auto& [name, value] : changes) {
    if (value) environment.push_back(name + "=" + *value);
  }
  return environment;
}

std::vector<char*> execArray(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int shellStatus(int waitStatus) {
  return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
}

SubprocessResult run(const Subprocess& process) {
  const FileDescriptor input = memoryFile(process.input);
  const FileDescriptor errors = memoryFile("");
  std::optional<ProcessGroup> group;
  if (process.ownGroup) group.emplace();
  auto [output, childOutput] = createPipe();
  const pid_t child = spawn(process, {input.get(), childOutput.get(), errors.get()},
                            group ? std::optional(group->id()) : std::nullopt);
  childOutput = FileDescriptor();
  if (group) group->follow(child);

  SubprocessResult result;
  const auto deadline = std::chrono::steady_clock::now() + process.timeout;
  result.timedOut = !drain(output.get(), deadline, result.output) || !awaitEnd(child, deadline);
  if (result.timedOut) kill(child, SIGKILL);
  if (!result.timedOut && group && process.beforeEndingGroup)
    process.beforeEndingGroup(group->id());
  group.reset();
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child) {
    result.status = shellStatus(status);
    if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
  }
  lseek(errors.get(), 0, SEEK_SET);
  result.errors = readAll(errors.get(), "the errors of " + process.command.front());
  return result;
}

bool isStartingOwnChild() { return isSpawning; }

}  // namespace twofold
