// Fault models and outcomes as the command line and the records spell them.
#pragma once

#include <twofold/campaign.h>

#include "support/choice.h"

namespace twofold {

inline constexpr uint64_t kMostTrials = 1'000'000;

// In the order of the enumerations.
inline constexpr std::array kModelNames{"transient", "permanent", "common-cause", "memory"};
inline constexpr std::array<const char*, kOutcomes> kOutcomeNames{
    "not_activated", "masked", "recovered", "detected", "crash", "hang", "sdc"};

inline std::string nameOf(FaultModel model) { return kModelNames.at(static_cast<size_t>(model)); }
inline std::string nameOf(Outcome outcome) {
  return kOutcomeNames.at(static_cast<size_t>(outcome));
}

inline FaultModel parseModel(const std::string& name) {
  return parseChoice<FaultModel>("model", name, kModelNames);
}

/// A trial's `site` begins with one of these if its fault was a flip in memory.
inline constexpr std::string_view kSiteOnCpu = "value written on the CPU";
inline constexpr std::string_view kSiteOfFlip = "result of an unchanged";

}  // namespace twofold
