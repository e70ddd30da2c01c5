// What a screen of one device found.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "device/device.h"
#include "screen/judge.h"

namespace twofold::screen {

/// From best to worst.
enum class Verdict : uint8_t { Pass, Incomplete, Fail };

struct WorkResult {
  std::string name;
  /// Why the device cannot do this work, if so.
  std::string unavailable;
  /// What the driver said, if it ended this work early.
  std::string error;
  bool hasKnownAnswer = false;
  uint64_t rounds = 0;
  uint64_t unexplainedRounds = 0;
  std::map<uint32_t, UnitTally> units;

  std::vector<uint32_t> badUnits() const;
};

struct DeviceResult {
  DeviceInfo device;
  double seconds = 0;
  /// Where any group began or ended.
  std::set<uint32_t> seenUnits;
  std::vector<WorkResult> work;

  /// The units that were seen, and the others if their ids can be inferred.
  std::vector<uint32_t> knownUnits() const;
  /// How many more the driver says there are.
  size_t unnamedUnits() const;
  std::vector<uint32_t> untestedUnits(const WorkResult& result) const;
  bool missedUnits(const WorkResult& result) const;
  std::vector<uint32_t> badUnits() const;
  Verdict verdict() const;
};

std::string nameOf(Verdict verdict);
Verdict worstVerdict(const std::vector<DeviceResult>& results);

}  // namespace twofold::screen
