#pragma once

#include "launcher/child_process.h"
#include "launcher/environment.h"

namespace twofold {

struct FollowedRun {
  ChildResult child;
  /// With a gap for each way in which a process got out of sight.
  RunRecord record;
};

/// Runs a command in the foreground under Twofold, to its end. With `endsAtFault`, a fault in one
/// of its processes ends them all.
FollowedRun runAndFollow(const std::vector<std::string>& command, const Interception& interception,
                         bool endsAtFault);

struct FollowedSubprocess {
  SubprocessResult result;
  /// A sentence for each way in which a process got out of sight.
  std::vector<std::string> gaps;
};

/// Runs it in a group of its own. Nothing else may start a process meanwhile.
FollowedSubprocess runAndFollow(Subprocess process, const Interception& interception);

}  // namespace twofold
