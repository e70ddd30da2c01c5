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

/// What to do now and then while a command runs.
struct Patrol {
  /// Gives the time until its next call.
  std::function<std::chrono::milliseconds()> look;
  /// While this descriptor is readable, that call comes at once.
  int wakeUp = -1;
};

/// Runs a command on this process's own streams, and passes signals on to it. From the call on,
/// those signals no longer end this process, so that it can write its record.
ChildResult runInForeground(const std::vector<std::string>& command,
                            const EnvironmentChanges& environment, const Patrol& patrol = {});

}  // namespace twofold
