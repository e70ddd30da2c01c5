#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

namespace twofold {

/// Variables to set in a child's environment, or, without a value, to remove from it.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

/// This process's environment with the changes, as NAME=VALUE.
std::vector<std::string> changedEnvironment(const EnvironmentChanges& changes);

/// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> execArray(const std::vector<std::string>& strings);

struct Subprocess {
  std::vector<std::string> command;
  EnvironmentChanges environment;
  std::string input;
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  /// Its children then end with it, all end with this process, and no terminal signals them.
  bool ownGroup = false;
  /// Called when the command has ended by itself, with the helper process that leads that group.
  std::function<void(pid_t leader)> beforeEndingGroup;
};

struct SubprocessResult {
  std::string output;
  std::string errors;
  /// The exit status, or 128 plus the signal. Unknown when the host program reaps children itself.
  std::optional<int> status;
  bool timedOut = false;
  /// The signal that ended it, or 0. A program may also exit with a status above 128.
  int signal = 0;
};

/// Runs a command without a shell, and kills it at its time-out. Throws if it cannot start.
SubprocessResult run(const Subprocess& process);

/// What a shell would report for a status from waitpid.
int shellStatus(int waitStatus);

/// Whether this thread's call of posix_spawn is Twofold's own, which the hooks leave alone.
bool isStartingOwnChild();

}  // namespace twofold
