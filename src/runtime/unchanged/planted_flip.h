// Options::fault on the unchanged route. Nothing can reach into such a kernel, so a bit is flipped
// afterwards, in a word that its launch has changed. Failures throw DriverError.
#pragma once

#include "runtime/config/fault_to_plant.h"
#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class PlantedFlip {
 public:
  PlantedFlip(const Workspace& work, FaultToPlant& fault) : work_(&work), fault_(&fault) {}

  /// Whether any launch may still get one.
  bool isAhead() const { return fault_->spec && (fault_->spec->permanent || !fault_->isPlanted); }
  /// Call once for each launch. One that is due must be tried out.
  bool isDue(ProgramKernel& kernel) const;
  /// What draws the word.
  uint64_t seed() const { return fault_->spec ? fault_->spec->group.value_or(0) : 0; }

  /// For a trial run on those units, whose results the mirror holds. Only a permanent fault hits
  /// it.
  void afterTrialRun(const ProgramKernel& kernel, std::span<const uint32_t> units,
                     const Ranges& reach) const;
  /// For a launch that was due, once both replicas have run it and changed that word.
  void afterLaunch(CUdeviceptr word) const;

 private:
  bool isFor(const ProgramKernel& kernel) const;
  size_t side() const;
  void flip(CUdeviceptr word) const;

  const Workspace* work_;
  FaultToPlant* fault_;
};

}  // namespace twofold::cuda
