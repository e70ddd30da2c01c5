// Shows whether a shadow has written the originals, as it does through an address that nothing
// could find, and undoes that. All must be idle. Failures throw DriverError.
#pragma once

#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class EscapeWatch {
 public:
  /// Before the shadow runs, while the replicas agree on `reach`.
  EscapeWatch(const Workspace& work, const Ranges& reach);

  /// Afterwards. Says whether it has, and then all is as before its run. Throws a UsageError if
  /// both copies of an allocation have changed.
  bool undoEscape(const std::string& kernel) const;

 private:
  struct Part {
    Ranges ranges;
    /// Of the originals and of the mirror.
    std::array<uint64_t, 2> hashes{};
  };

  std::array<uint64_t, 2> hashesOf(const Ranges& ranges) const;

  const Workspace& work_;
  std::vector<Part> parts_;
};

}  // namespace twofold::cuda
