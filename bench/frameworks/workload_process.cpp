#include "bench/frameworks/workload_process.h"

#include <array>
#include <csignal>

#include <nlohmann/json.hpp>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <twofold/error.h>
#include <unistd.h>

#include "support/text.h"

namespace twofold::bench {

WorkloadProcess::WorkloadProcess(std::string label, const std::vector<std::string>& command,
                                 const EnvironmentChanges& environment)
    : label_(std::move(label)), errors_(memfd_create("errors", MFD_CLOEXEC)) {
  // Unlike a pipe, a socket can be written without SIGPIPE after the process has died.
  std::array<int, 2> ends{};
  if (!errors_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throwSystemError("cannot connect to " + label_);
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor childEnd(ends[1]);

  const std::vector<std::string> variables = changedEnvironment(environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childEnd.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, childEnd.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
  const int error = posix_spawnp(&id_, command.front().c_str(), &actions, nullptr,
                                 execArray(command).data(), execArray(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0)
    throwSystemError("the suite frameworks needs PyTorch: cannot start " + command.front());
}

WorkloadProcess::~WorkloadProcess() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  reap();
}

void WorkloadProcess::awaitImports() {
  const nlohmann::json missing = ask("check").at("missing");
  if (missing.is_null()) return;
  throw UsageError("the suite frameworks needs PyTorch, torchvision and transformers in python3: " +
                   missing.get<std::string>());
}

int64_t WorkloadProcess::usedDeviceBytes() { return ask("memory").at("used_bytes"); }

void WorkloadProcess::build() { ask("build"); }

std::vector<double> WorkloadProcess::runSteps(size_t count) {
  auto times = ask(std::to_string(count)).get<std::vector<double>>();
  for (double& time : times) time *= 1e3;
  return times;
}

WorkloadProcess::Ending WorkloadProcess::end() {
  const nlohmann::json answer = ask("end");
  return {answer.at("digest"), answer.at("reserved_bytes")};
}

void WorkloadProcess::awaitExit() {
  for (std::string ignored; receiveInto(ignored);) ignored.clear();
  if (const int status = reap(); status != 0) fail(formatted("ended with status {}", status));
}

nlohmann::json WorkloadProcess::ask(const std::string& order) {
  const std::string line = order + "\n";
  // If the process has gone, reading shows it.
  send(channel_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  std::string text;
  while (!text.ends_with('\n')) {
    if (!receiveInto(text)) fail(formatted("ended with status {}", reap()));
  }
  nlohmann::json answer = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (answer.is_discarded()) fail(formatted("gave no JSON for the order '{}'", order));
  return answer;
}

bool WorkloadProcess::receiveInto(std::string& text) {
  constexpr int kPatienceSeconds = 180;
  pollfd request{.fd = channel_.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&request, 1, 1000 * kPatienceSeconds)) <= 0)
    fail(formatted("did not answer for {} s", kPatienceSeconds));
  std::array<char, 4096> block{};
  const ssize_t count = TEMP_FAILURE_RETRY(read(channel_.get(), block.data(), block.size()));
  if (count > 0) text.append(block.data(), static_cast<size_t>(count));
  return count > 0;
}

int WorkloadProcess::reap() {
  int status = 0;
  const pid_t id = std::exchange(id_, 0);
  if (id != 0) TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
  return shellStatus(status);
}

void WorkloadProcess::fail(const std::string& what) {
  constexpr ptrdiff_t kMostLines = 6;
  lseek(errors_.get(), 0, SEEK_SET);
  std::vector<std::string> lines = split(readAll(errors_.get(), "the errors of " + label_), "\n");
  if (std::ssize(lines) > kMostLines) lines.erase(lines.begin(), lines.end() - kMostLines);
  throw Error(formatted("{} {}{}{}", label_, what, lines.empty() ? "" : ": ", join(lines, " | ")));
}

}  // namespace twofold::bench
