// Options::fault, or a campaign's fault, on the unchanged route. Nothing can reach into such a
// kernel, so a bit is flipped afterwards, in a word that its launch has changed. Failures throw
// DriverError.
#pragma once

#include "runtime/config/fault_to_plant.h"
#include "runtime/unchanged/flip_campaign.h"
#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class PlantedFlip {
 public:
  /// `campaign` is null outside one.
  PlantedFlip(const Workspace& work, FaultToPlant& fault, std::shared_ptr<FlipCampaign> campaign);

  /// Whether any launch may still get one. Then each must come by, and none be part of a graph.
  bool isAhead() const;
  /// Call once for each launch. Gives its number, or 0 if that does not matter. Throws a UsageError
  /// if a campaign refuses it.
  uint64_t admit(ProgramKernel& kernel) const;
  /// A launch that is due must be tried out.
  bool isDue(const ProgramKernel& kernel, uint64_t number) const;
  /// What draws the word.
  uint64_t seed() const { return spec_ ? spec_->group.value_or(0) : 0; }
  /// Whether a campaign has planted a transient flip, so that there is no bad unit to search for.
  bool isCampaignsTransient() const;

  /// For a trial run on those units, whose results the mirror holds. Only a permanent fault hits
  /// it.
  void afterTrialRun(const ProgramKernel& kernel, std::span<const uint32_t> units,
                     const Ranges& reach) const;
  /// For a launch that was due, once both replicas have run it and changed that word.
  void afterLaunch(const ProgramKernel& kernel, CUdeviceptr word) const;
  /// For each launch that has been issued twice.
  void survey(const KernelCommand& launch, uint64_t number) const;

 private:
  bool isFor(const ProgramKernel& kernel) const;
  bool isPermanent() const { return spec_ && spec_->permanent; }
  size_t side() const;
  void flip(CUdeviceptr word, size_t side) const;

  const Workspace* work_;
  std::shared_ptr<FlipCampaign> campaign_;
  std::optional<FaultSpec> spec_;
  /// All devices of the process share it.
  std::atomic<bool>* isPlanted_;
};

}  // namespace twofold::cuda
