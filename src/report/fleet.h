// What many records say of each device. Records are boiled down as they are read, so that thousands
// fit in memory.
#pragma once

#include <set>

#include "report/json_field.h"
#include "report/run_outcome.h"

namespace twofold {

/// The worst first.
enum class Health : uint8_t { BadUnit, Fault, PlantedFault, Untested, NoFault };

/// What one record says of a device, or several together.
struct DeviceHistory {
  /// As in the latest record. A device may move, and a container has a new name each time.
  std::string host;
  std::string name;
  std::string uuid;
  std::string lastSeen;
  /// In the record of `evidence`, or else in the next that has any.
  std::set<uint64_t> ranks;
  uint64_t records = 1;
  /// A failed screen counts as one.
  uint64_t faults = 0;
  std::set<uint32_t> badUnits;
  /// Of the records that were made with --fault, which is no evidence against a device.
  uint64_t plantedFaults = 0;
  std::set<uint32_t> plantedUnits;
  uint64_t comparedLaunches = 0;
  uint64_t passedScreens = 0;
  /// The file of its worst record, or the latest of those.
  std::string evidence;

  Health health() const;
};

/// One entry for each device of the record.
std::vector<DeviceHistory> historiesIn(const RunOutcome& outcome, const std::string& file);
/// Throws a UsageError if the result of the screen is damaged.
std::vector<DeviceHistory> historiesInScreen(const JsonField& root, const std::string& file);

struct Fleet {
  /// The worst first, and then by host, rank and UUID.
  std::vector<DeviceHistory> devices;
  size_t runs = 0;
  size_t watches = 0;
  size_t screens = 0;
  /// Of those, how many were written before their end, and how many name no device.
  size_t incomplete = 0;
  size_t withoutDevice = 0;
  /// Why each of the files in a folder that could not be read was left out.
  std::vector<std::string> unreadable;

  size_t count(Health health) const;
  size_t faultyDevices() const { return count(Health::BadUnit) + count(Health::Fault); }
};

/// Joins the entries of each device, and sorts them as Fleet has them. Devices without a UUID are
/// told apart by host and name.
std::vector<DeviceHistory> mergeHistories(std::vector<DeviceHistory> histories);

}  // namespace twofold
