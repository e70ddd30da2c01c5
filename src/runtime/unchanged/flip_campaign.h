// What the unchanged route needs of a fault campaign, which chooses its flips in place of
// Options::fault. Its calls do not wait.
#pragma once

#include <twofold/record.h>

#include "runtime/config/settings.h"

namespace twofold {

class FlipCampaign {
 public:
  struct Launch {
    std::string kernel;
    /// As ProgramKernel::numberLaunch counts.
    uint64_t number = 0;
    double items = 0;
    /// Otherwise its kernel has the scheme none, and runs twice only to show what it changes.
    bool isProtected = true;
  };

  virtual ~FlipCampaign() = default;

  /// This process's flip, if it has one. Its `kernel` is a whole name, and no pattern.
  virtual std::optional<FaultSpec> flip() const = 0;
  /// Whether this run names launches by their numbers, which must then be the same in every run.
  virtual bool numbersLaunches() const = 0;
  /// Before each launch. Throws a UsageError to refuse it.
  virtual void admit(const std::string& kernel) = 0;
  /// For each launch that has been issued on those units.
  virtual void survey(const Launch& launch, const ReplicaUnits& units) = 0;
  /// For the first flip only.
  virtual void noteFlipped(uint64_t address) = 0;
};

}  // namespace twofold
