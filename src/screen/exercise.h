// Launches one kind of work on a device, at a size that follows the device's speed.
#pragma once

#include <chrono>
#include <set>

#include "screen/judge.h"
#include "screen/work.h"

namespace twofold::screen {

using Seconds = std::chrono::duration<double>;

/// A bit of one work-item's result that is flipped in every group on a unit.
struct PlantedFault {
  uint32_t unit = 0;
  uint32_t bit = 0;
};

struct Round {
  std::vector<GroupResult> groups;
  std::optional<uint64_t> knownAnswer;
  std::set<uint32_t> seenUnits;
  bool blamesUnits = true;
};

class Exercise {
 public:
  Exercise(Device& device, DeviceProgram& program, const Work& work,
           std::optional<PlantedFault> fault);

  /// If it takes less than `aim`, the next one is larger, up to a limit.
  Round run(uint64_t seed, Seconds aim);

 private:
  Round decode(const std::vector<uint32_t>& records) const;

  const DeviceInfo* info_;
  const Work* work_;
  std::optional<PlantedFault> fault_;
  std::unique_ptr<Queue> queue_;
  std::shared_ptr<DeviceKernel> kernel_;
  std::shared_ptr<Memory> records_;
  /// These two only for the test of device memory.
  std::shared_ptr<DeviceKernel> filler_;
  std::shared_ptr<Memory> cells_;
  uint32_t groupsPerUnit_;
  uint32_t steps_;
};

}  // namespace twofold::screen
