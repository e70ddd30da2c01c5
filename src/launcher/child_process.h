#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/subprocess.h"

namespace twofold {

struct ChildResult {
  /// As a shell would give it: 126 or 127 if the command did not start.
  int status = 0;
  bool started = false;
};

/// Called now and then while a command runs. Gives the time until its next call.
using Patrol = std::function<std::chrono::milliseconds()>;

/// Runs a command on this process's own streams, and passes signals on to it. From the call on,
/// those signals no longer end this process, so that it can write its record.
ChildResult runInForeground(const std::vector<std::string>& command,
                            const EnvironmentChanges& environment, const Patrol& patrol = {});

}  // namespace twofold
