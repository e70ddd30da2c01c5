#include "report/json.h"

#include "report/record_kind.h"
#include "support/origin_json.h"

namespace twofold {
namespace {

Json latencyToJson(const std::optional<Latency>& latency) {
  if (!latency) return {};
  return {{"mean_seconds", latency->meanSeconds}, {"longest_seconds", latency->longestSeconds}};
}

// Kernels may have schemes of their own.
std::vector<std::string> sharedInRun(const RunOutcome& outcome) {
  std::vector<std::string> shared = sharedByReplicas(outcome.scheme, outcome.placement);
  for (const KernelRecord& kernel : outcome.record.kernels) {
    for (const std::string& part : sharedByReplicas(kernel.scheme, outcome.placement)) {
      if (std::ranges::count(shared, part) == 0) shared.push_back(part);
    }
  }
  return shared;
}

}  // namespace

std::string toJson(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  Json kernels = Json::array();
  for (const KernelRecord& kernel : record.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"scheme", kernel.scheme},
                       {"device", kernel.device},
                       {"device_uuid", textOrNull(kernel.deviceUuid)},
                       {"launches", kernel.launches},
                       {"unprotected_reason", orNull(kernel.unprotectedReason)},
                       {"reason_code", textOrNull(kernel.reasonCode)},
                       {"route", textOrNull(kernel.route)},
                       {"library", textOrNull(kernel.library)},
                       {"units", kernel.units},
                       {"seconds", orNull(kernel.seconds)},
                       {"verdict_latency", latencyToJson(kernel.verdictLatency)},
                       {"twin_gaps", kernel.twinGaps}});
  }
  Json events = Json::array();
  for (const FaultRecord& fault : record.faults) events.push_back(faultToJson(fault));
  const FaultCounts faults = faultCountsOf(outcome);
  Json gpuTime;
  if (const auto time = deviceTimeOf(record)) {
    gpuTime = {{"protected_seconds", time->protectedSeconds},
               {"unprotected_seconds", time->unprotectedSeconds}};
  }
  // A reader that knows no gaps still learns why the run is not `checked`.
  std::vector<std::string> notes = record.notes;
  notes.insert(notes.end(), record.gaps.begin(), record.gaps.end());
  Json json{{"format", kRecordFormat}, {"kind", "run"}, {"verdict", verdictNameOf(outcome)}};
  json.update(originToJson(outcome.origin));
  json.update({{"command", outcome.command},
               {"scheme", outcome.scheme},
               {"placement", outcome.placement},
               {"policy", outcome.policy},
               {"program_status", orNull(outcome.programStatus)},
               {"launches",
                {{"total", record.protectedLaunches + record.unprotectedLaunches},
                 {"protected", record.protectedLaunches},
                 {"unprotected", record.unprotectedLaunches}}},
               {"gpu_time", gpuTime},
               {"faults",
                {{"detected", faults.detected},
                 {"recovered", faults.recovered},
                 {"requested", outcome.faultRequested},
                 {"planted", record.plantedFaults},
                 {"events", events}}},
               {"kernels", kernels},
               {"devices", listToJson(record.devices, deviceToJson)},
               {"processes", listToJson(record.processes, processToJson)},
               {"shared_by_replicas", sharedInRun(outcome)},
               {"notes", notes},
               {"gaps", record.gaps},
               {"stops", record.stops}});
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace twofold
