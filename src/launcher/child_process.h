#pragma once

#include <string>
#include <vector>

#include "support/subprocess.h"

namespace twofold {

struct ChildResult {
  /// As a shell would give it: 126 or 127 if the command did not start.
  int status = 0;
  bool started = false;
};

/// Runs a command on this process's own streams, and passes signals on to it. From the call on,
/// those signals no longer end this process, so that it can write its record.
ChildResult runInForeground(const std::vector<std::string>& command,
                            const EnvironmentChanges& environment);

}  // namespace twofold
