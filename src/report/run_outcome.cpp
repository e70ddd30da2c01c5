#include "report/run_outcome.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "report/sampling.h"

namespace twofold {
namespace {

std::map<std::string, std::vector<uint32_t>> unitsByDevice(
    const RunRecord& record, std::vector<uint32_t> FaultRecord::* unitsOfFault) {
  std::map<std::string, std::set<uint32_t>> found;
  for (const FaultRecord& fault : record.faults) {
    for (const uint32_t unit : fault.*unitsOfFault)
      found[labelOfDevice(record, fault.device, fault.deviceUuid)].insert(unit);
  }
  std::map<std::string, std::vector<uint32_t>> sorted;
  for (const auto& [device, units] : found) sorted[device].assign(units.begin(), units.end());
  return sorted;
}

}  // namespace

std::optional<DeviceTime> deviceTimeOf(const RunRecord& record) {
  DeviceTime time;
  for (const KernelRecord& kernel : record.kernels) {
    (kernel.unprotectedReason ? time.unprotectedSeconds : time.protectedSeconds) +=
        kernel.seconds.value_or(0);
  }
  return time.protectedSeconds + time.unprotectedSeconds > 0 ? std::optional(time) : std::nullopt;
}

uint64_t acceptedLaunchesOf(const RunRecord& record) {
  uint64_t launches = 0;
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.unprotectedReason && !kernel.acceptedBecause.empty()) launches += kernel.launches;
  }
  return launches;
}

FaultCounts faultCountsOf(const RunOutcome& outcome) {
  FaultCounts counts = outcome.unlistedFaults;
  for (const FaultRecord& fault : outcome.record.faults) {
    ++counts.detected;
    if (fault.recovered) ++counts.recovered;
  }
  return counts;
}

std::vector<const FaultRecord*> faultsByGravity(const RunRecord& record) {
  std::vector<const FaultRecord*> faults;
  faults.reserve(record.faults.size());
  for (const FaultRecord& fault : record.faults) faults.push_back(&fault);
  std::ranges::sort(faults, {}, [](const FaultRecord* fault) {
    return std::tuple(fault->recovered, fault->quarantined.empty() && fault->badUnits.empty(),
                      fault);
  });
  return faults;
}

std::optional<uint64_t> rankOf(const RunRecord& record, uint32_t process) {
  const auto found = std::ranges::find(record.processes, process, &ProcessRecord::id);
  return found != record.processes.end() ? found->rank : std::nullopt;
}

std::string labelOfDevice(const RunRecord& record, const std::string& name,
                          const std::string& uuid) {
  const bool isAmbiguous = std::ranges::any_of(record.devices, [&](const DeviceRecord& device) {
    return device.name == name && device.uuid != uuid;
  });
  return isAmbiguous && !uuid.empty() ? name + " (" + uuid + ")" : name;
}

std::map<std::string, std::vector<uint32_t>> quarantinedUnitsOf(const RunRecord& record) {
  return unitsByDevice(record, &FaultRecord::quarantined);
}

std::map<std::string, std::vector<uint32_t>> badUnitsOf(const RunRecord& record) {
  return unitsByDevice(record, &FaultRecord::badUnits);
}

RunVerdict verdictOf(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  if (!outcome.programStatus) return RunVerdict::Running;
  const FaultCounts faults = faultCountsOf(outcome);
  if (faults.recovered < faults.detected) return RunVerdict::Fault;
  if (!record.stops.empty()) return RunVerdict::Stopped;
  if (outcome.watch)
    return totalsOf(record).conclusive() > 0 ? RunVerdict::Sampled : RunVerdict::NothingChecked;
  if (record.protectedLaunches == 0) return RunVerdict::NothingChecked;
  const bool isWhole = record.unprotectedLaunches == 0 && record.gaps.empty();
  return isWhole ? RunVerdict::Checked : RunVerdict::PartlyChecked;
}

bool raisedAllFaults(const RunOutcome& outcome) {
  const FaultCounts faults = faultCountsOf(outcome);
  const auto raised = std::ranges::count_if(outcome.record.faults, &FaultRecord::raised);
  return raised > 0 && outcome.record.stops.empty() &&
         faults.recovered + static_cast<uint64_t>(raised) == faults.detected;
}

bool wasStopped(const RunOutcome& outcome) {
  return verdictOf(outcome) == RunVerdict::Fault && outcome.policy != "continue" &&
         !raisedAllFaults(outcome);
}

std::string verdictNameOf(const RunOutcome& outcome) {
  switch (verdictOf(outcome)) {
    case RunVerdict::Running: return "incomplete";
    case RunVerdict::Fault: return "fault";
    case RunVerdict::Stopped: return "stopped";
    case RunVerdict::NothingChecked: return "nothing_checked";
    case RunVerdict::Sampled: return "sampled";
    case RunVerdict::PartlyChecked: return "partly_checked";
    case RunVerdict::Checked: break;
  }
  return faultCountsOf(outcome).recovered > 0 ? "recovered" : "checked";
}

std::string schemeNameIn(const std::string& described) {
  return described.substr(0, described.find(' '));
}

std::vector<std::string> sharedByReplicas(const std::string& described,
                                          const std::string& placement) {
  const std::string scheme = schemeNameIn(described);
  if (scheme == "none") return {};
  std::vector<std::string> shared{"last-level cache", "DRAM",     "scheduler", "clock", "power",
                                  "driver",           "compiler", "comparator"};
  shared.emplace_back(scheme == "diverse-full" ? "images" : "input buffers and images");
  if (!scheme.starts_with("diverse") || placement == "same") shared.emplace_back("compute units");
  if (scheme.starts_with("intra"))
    shared.emplace_back("instruction fetch and decode, local memory");
  return shared;
}

}  // namespace twofold
