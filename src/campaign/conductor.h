// Two reference runs, of which the second draws the faults, then a run of the program for each
// trial.
#pragma once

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
  std::vector<KernelRecord> notInjected() const;

  const Arguments* arguments_;
  Origin origin_;
  InjectionOrder order_;
  ProgramRun reference_;
  ProgramRun survey_;
};

}  // namespace twofold::campaign
