// Shows whether a shadow has written the originals, or the mirror beyond its reach, as it does
// through an index that leaves its allocation, and undoes that. All must be idle. Failures throw
// DriverError.
#pragma once

#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class EscapeWatch {
 public:
  /// Before the shadow runs, while the replicas agree on `reach`.
  EscapeWatch(const Workspace& work, const Ranges& reach);

  /// Afterwards. Says whether it has, and then all is as before its run. Throws a UsageError if
  /// no copy of an allocation is known to hold what it held.
  bool undoEscape(const std::string& kernel) const;

 private:
  struct Part {
    Ranges ranges;
    Findings before;
  };

  Findings look(const Part& part) const;

  const Workspace& work_;
  /// The last is all that lies beyond its reach.
  std::vector<Part> parts_;
};

}  // namespace twofold::cuda
