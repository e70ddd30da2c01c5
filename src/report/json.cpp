#include "report/json.h"

#include "report/record_kind.h"
#include "report/sampling.h"
#include "support/origin_json.h"

namespace twofold {
namespace {

Json latencyToJson(const std::optional<Latency>& latency) {
  if (!latency) return {};
  return {{"mean_seconds", latency->meanSeconds}, {"longest_seconds", latency->longestSeconds}};
}

Json processWithDevicesToJson(const ProcessRecord& process) {
  Json json = processToJson(process);
  json["device_uuids"] = process.deviceUuids;
  return json;
}

Json totalsToJson(const DeviceTotals& totals) {
  return {{"name", totals.device.name},
          {"uuid", textOrNull(totals.device.uuid)},
          {"launches", totals.work.launches},
          {"compared", totals.work.compared()}};
}

Json samplingToJson(const Sampling& sampling) {
  return {{"samples", sampling.samples},
          {"skips", sampling.skips},
          {"unexplained", sampling.unexplained},
          {"compared_seconds", sampling.comparedSeconds},
          {"overhead_seconds", sampling.overheadSeconds}};
}

Json watchToJson(const RunOutcome& outcome, const WatchLimits& limits) {
  const WorkTotals totals = totalsOf(outcome.record);
  Json json{{"budget", limits.budget}, {"scratch_bytes", limits.scratchBytes}};
  json.update(samplingToJson(totals.sampling));
  json.update({{"compared_share", totals.comparedShare()},
               {"sampleable_share", orNull(totals.sampleableShare())},
               {"overhead", orNull(overheadOf(outcome))},
               {"missed_error_rate",
                faultCountsOf(outcome).detected == 0 ? orNull(totals.missedErrorRate()) : Json()}});
  return json;
}

// Kernels may have schemes of their own.
std::vector<std::string> sharedInRun(const RunOutcome& outcome) {
  // A sample runs on other units, but its inputs are copies of the launch's own.
  std::vector<std::string> shared =
      sharedByReplicas(outcome.watch ? "diverse" : outcome.scheme, outcome.placement);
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
                       {"accepted_because", textOrNull(kernel.acceptedBecause)},
                       {"route", textOrNull(kernel.route)},
                       {"library", textOrNull(kernel.library)},
                       {"units", kernel.units},
                       {"seconds", orNull(kernel.seconds)},
                       {"verdict_latency", latencyToJson(kernel.verdictLatency)},
                       {"twin_gaps", kernel.twinGaps}});
    if (outcome.watch) kernels.back()["sampling"] = samplingToJson(kernel.sampling);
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
  Json json{{"format", kRecordFormat},
            {"kind", outcome.watch ? "watch" : "run"},
            {"verdict", verdictNameOf(outcome)}};
  json.update(originToJson(outcome.origin));
  if (outcome.watch) json["watch"] = watchToJson(outcome, *outcome.watch);
  json.update({{"command", outcome.command},
               {"scheme", outcome.scheme},
               {"placement", outcome.placement},
               {"policy", outcome.policy},
               {"program_status", orNull(outcome.programStatus)},
               {"elapsed_seconds", orNull(outcome.elapsedSeconds)},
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
               {"devices", listToJson(record.devices, deviceToJson)},
               {"processes", listToJson(record.processes, processWithDevicesToJson)},
               {"shared_by_replicas", sharedInRun(outcome)},
               {"notes", notes},
               {"gaps", record.gaps},
               {"stops", record.stops},
               {"by_device", listToJson(totalsByDevice(record), totalsToJson)}});
  if (outcome.isOwnRecord) json.erase("program_status");
  // The last, so that record_head.h can leave them unread.
  json["kernels"] = std::move(kernels);
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace twofold
