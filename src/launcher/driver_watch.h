// Tells when any process of this machine opens a GPU's driver, so that one that lives for a moment
// can be looked at in that moment. The kernel does not say which process it was.
#pragma once

#include "support/files.h"

namespace twofold {

/// Whether a path, or a list of them, names the CUDA driver or an OpenCL loader.
bool namesDriver(std::string_view paths);

class DriverWatch {
 public:
  DriverWatch();

  /// It is readable after an opening. Negative if the user has no inotify instance left.
  int descriptor() const { return events_.get(); }
  /// Whether there was an opening since the last call.
  bool takeOpenings() const;

 private:
  FileDescriptor events_;
};

}  // namespace twofold
