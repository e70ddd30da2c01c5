// From what runs found to a campaign's plan and a trial's outcome.
#pragma once

#include "runtime/injection/injector.h"

namespace twofold {

/// Throws a UsageError that says why a run without a fault cannot serve as a reference.
void requireCleanReference(const Findings& findings);

/// The trial's fault, with a loop budget that no run without a fault comes near.
PlannedFault faultOf(uint64_t trial, const Findings& survey);

enum class Data : uint8_t {
  Right,
  /// Right as far as it goes.
  Incomplete,
  Wrong,
};

/// In any order, since threads may read in any.
Data compareDigests(std::vector<std::string> reference, std::vector<std::string> seen);

enum class Ending : uint8_t { AsReference, OtherStatus, Killed, TimedOut };

Trial judgeTrial(uint64_t number, const PlannedFault& fault, const Findings& findings, Data data,
                 Ending ending);

}  // namespace twofold
