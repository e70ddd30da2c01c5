// What a user requires of a campaign or a run, and whether its record shows that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <twofold/record.h>

namespace twofold {

struct CampaignRecord;
struct RunOutcome;

/// Of `inject` and `report`, if a criterion is not met.
inline constexpr int kExitCriterionMissed = 1;

struct Criteria {
  /// For the upper end of the 95% interval of silent corruptions among activated faults.
  std::optional<double> maxEscapes;
  /// For the longest time from a launch to its verdict.
  std::optional<double> verdictSeconds;

  bool isEmpty() const { return !maxEscapes && !verdictSeconds; }
};

struct Assessment {
  bool isMet = false;
  /// A clause with the figure and the limit.
  std::string text;
};

/// The fewest activated faults whose interval ends at or below `rate`, with so many escapes.
uint64_t trialsNeeded(double rate, uint64_t escapes = 0);

/// By its own criteria; empty without any. It also fails if it is incomplete, or if a kernel that
/// got no faults or no protection is not accepted.
std::vector<Assessment> assess(const CampaignRecord& record);
/// Whatever the criteria, it fails for a fault that was not recovered, for work that was not
/// checked, and if there are protected campaigns of which none has measured one of its kernels as
/// it ran.
std::vector<Assessment> assess(const RunOutcome& run, const Criteria& criteria,
                               const std::vector<const CampaignRecord*>& protectedCampaigns);
std::optional<double> longestTimeToVerdict(const RunRecord& record);

bool areAllMet(const std::vector<Assessment>& assessments);

/// For a terminal: a line for each, and then PASSED or FAILED. Empty if there are none.
std::string summarise(const std::vector<Assessment>& assessments);

}  // namespace twofold
