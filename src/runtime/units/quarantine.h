// The units that were found bad, by device. Safe for several threads and processes.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "device/device.h"

namespace twofold {

class Quarantine {
 public:
  /// With an empty path it lasts for this run only. A file that does not exist yet is an empty
  /// list. Throws a UsageError for one that is damaged or of a later format.
  explicit Quarantine(std::string path = "");

  std::set<uint32_t> unitsOf(const DeviceInfo& device) const;
  /// The keys of the file that name none of these devices, as they are written there.
  std::vector<std::string> keysOtherThan(const std::vector<std::string>& uuids) const;
  /// Throws a UsageError if it cannot be kept in the file; it then still holds for this run.
  void add(const DeviceInfo& device, uint32_t unit, const std::string& reason);
  /// Forgets all that is not in the file.
  void reload();

 private:
  std::string path_;
  mutable std::mutex mutex_;
  std::map<std::string, std::set<uint32_t>> units_;
};

}  // namespace twofold
