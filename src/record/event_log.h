// Events as JSON Lines. Each is one write to a file that all processes append to, so a crash loses
// none that came before it. Safe for several threads.
#pragma once

#include <twofold/record.h>

#include "device/device.h"
#include "support/files.h"

namespace twofold {

class EventLog {
 public:
  /// With an empty path it writes nothing. Throws a UsageError if the file cannot be opened.
  /// `bundle` is the folder that the run uses, if any.
  explicit EventLog(const std::string& path = "", std::string bundle = "");

  // These never throw: a full disk must not stop a recovery. They say so once on stderr.
  void deviceOpened(const DeviceInfo& device) const;
  /// Before anything is done about it.
  void faultDetected(const DeviceInfo& device, const FaultRecord& fault) const;
  /// With its diagnosis, and whether it was recovered.
  void faultResolved(const DeviceInfo& device, const FaultRecord& fault) const;
  /// A screen found the unit wrong in this kind of work for the first time.
  void unitDisagreed(const DeviceInfo& device, uint32_t unit, const std::string& work,
                     bool planted) const;
  void screenFinished(const DeviceInfo& device, const std::string& verdict,
                      const std::vector<uint32_t>& badUnits) const;

 private:
  /// `describe` adds the event's own keys.
  template <class Describe>
  void append(const char* event, const DeviceInfo& device, const Describe& describe) const;

  std::string path_;
  std::string bundle_;
  FileDescriptor file_;
  /// Absent for a pipe or a terminal.
  FileDescriptor reader_;
  mutable bool complained_ = false;
};

}  // namespace twofold
