// The Injector's hand on the unchanged route of one device. Such a kernel has no sites, so its
// fault is one flipped bit in a word that a launch has changed. That misses all that goes wrong
// within a kernel without ending in such a word, such as a store to a wrong address.
#pragma once

#include "runtime/injection/injector.h"
#include "runtime/unchanged/flip_campaign.h"

namespace twofold {

/// Whether faults of that model can hit unchanged kernels.
bool hasFlips(FaultModel model);
/// Whether it is for unchanged kernels. Then it hits no rewritten one.
bool isFlip(const PlannedFault& fault);

class FlipInjector : public FlipCampaign {
 public:
  FlipInjector(Injector& injector, std::string device)
      : injector_(&injector), device_(std::move(device)) {}

  std::optional<FaultSpec> flip() const override;
  bool numbersLaunches() const override;
  void admit(const std::string& kernel) override;
  void survey(const Launch& launch, const ReplicaUnits& units) override;
  void noteFlipped(uint64_t address) override;

 private:
  Injector* injector_;
  std::string device_;
};

}  // namespace twofold
