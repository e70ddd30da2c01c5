#include "report/run_outcome.h"

namespace twofold {

std::optional<DeviceTime> deviceTimeOf(const RunRecord& record) {
  DeviceTime time;
  for (const KernelRecord& kernel : record.kernels) {
    (kernel.unprotectedReason ? time.unprotectedSeconds : time.protectedSeconds) +=
        kernel.seconds.value_or(0);
  }
  return time.protectedSeconds + time.unprotectedSeconds > 0 ? std::optional(time) : std::nullopt;
}

RunVerdict verdictOf(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  if (!outcome.programStatus) return RunVerdict::Running;
  if (!record.faults.empty()) return RunVerdict::Fault;
  if (record.protectedLaunches == 0) return RunVerdict::NothingChecked;
  return record.unprotectedLaunches > 0 ? RunVerdict::PartlyChecked : RunVerdict::Checked;
}

std::vector<std::string> sharedByReplicas(const std::string& scheme) {
  if (scheme == "none") return {};
  std::vector<std::string> shared{"last-level cache", "DRAM",     "scheduler", "clock", "power",
                                  "driver",           "compiler", "comparator"};
  shared.emplace_back(scheme == "diverse-full" ? "images" : "input buffers and images");
  if (scheme == "twice") shared.emplace_back("compute units");
  return shared;
}

}  // namespace twofold
