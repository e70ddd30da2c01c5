// Both ends of `twofold status`. Each job listens at an abstract socket, so a job that is killed
// leaves nothing behind. Each end talks only to a process of its own user.
#pragma once

#include <functional>
#include <string>

#include "support/files.h"

namespace twofold {

class StatusListener {
 public:
  /// If it gets no socket, the job is only missing from the list.
  StatusListener();

  /// It is readable while somebody asks. It may be negative.
  int descriptor() const { return listener_.get(); }
  /// Sends the run record, as JSON, to one who asks.
  void answer(const std::function<std::string()>& record) const;

 private:
  FileDescriptor listener_;
};

/// A table of this user's jobs on this machine.
std::string describeRunningJobs();

}  // namespace twofold
