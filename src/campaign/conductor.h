// Two reference runs, of which the second draws the faults, then a run of the program for each
// trial.
#pragma once

#include <shared_mutex>

#include "campaign/program_campaign.h"
#include "report/campaign_record.h"

namespace twofold::campaign {

class Conductor {
 public:
  /// Makes the reference runs. Throws a UsageError that says what is wrong with them.
  Conductor(const Arguments& arguments, const std::vector<uint64_t>& trials);

  CampaignRecord emptyRecord() const;
  unsigned jobs() const;
  /// Safe for several threads. Throws if the run says nothing about its fault.
  Trial runTrial(uint64_t number) const;

 private:
  ProgramRun runReference(const InjectionOrder& order) const;
  ProgramRun runWithFault(uint64_t number, const InjectionOrder& order) const;
  std::vector<KernelRecord> notInjected() const;
  std::vector<KernelRecord> underOtherSchemes() const;
  std::chrono::milliseconds patience() const;

  const Arguments* arguments_;
  std::filesystem::file_time_type start_ = std::filesystem::file_time_type::clock::now();
  Origin origin_;
  InjectionOrder order_;
  ProgramRun reference_;
  ProgramRun survey_;
  std::optional<double> faultFreeVerdictSeconds_;
  /// A trial that has timed out takes it alone.
  mutable std::shared_mutex turn_;
};

}  // namespace twofold::campaign
