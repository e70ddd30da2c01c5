#include "support/subprocess.h"

#include <array>
#include <cerrno>
#include <csignal>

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

pid_t spawn(const Subprocess& process, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
  }
  const std::vector<std::string> environment = changedEnvironment(process.environment);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (process.ownGroup) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, process.command.front().c_str(), &actions, &attributes,
                                 execArray(process.command).data(), execArray(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) throwSystemError("cannot start " + process.command.front());
  return child;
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
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("cannot create a pipe");
  const FileDescriptor output(ends[0]);
  const pid_t child = [&] {
    const FileDescriptor childOutput(ends[1]);
    return spawn(process, {input.get(), childOutput.get(), errors.get()});
  }();

  SubprocessResult result;
  const auto deadline = std::chrono::steady_clock::now() + process.timeout;
  result.timedOut = !drain(output.get(), deadline, result.output);
  if (result.timedOut) kill(process.ownGroup ? -child : child, SIGKILL);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child) {
    result.status = shellStatus(status);
    if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
  }
  lseek(errors.get(), 0, SEEK_SET);
  result.errors = readAll(errors.get(), "the errors of " + process.command.front());
  return result;
}

}  // namespace twofold
