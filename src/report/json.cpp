#include "report/json.h"

#include <nlohmann/json.hpp>

namespace twofold {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

template <class Value>
Json orNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

const char* nameOf(RunVerdict verdict) {
  switch (verdict) {
    case RunVerdict::Running: return "incomplete";
    case RunVerdict::Fault: return "fault";
    case RunVerdict::NothingChecked: return "nothing_checked";
    case RunVerdict::PartlyChecked: return "partly_checked";
    case RunVerdict::Checked: break;
  }
  return "checked";
}

}  // namespace

std::string toJson(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  Json kernels = Json::array();
  for (const KernelRecord& kernel : record.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"scheme", kernel.scheme},
                       {"device", kernel.device},
                       {"launches", kernel.launches},
                       {"unprotected_reason", orNull(kernel.unprotectedReason)},
                       {"units", kernel.units},
                       {"seconds", orNull(kernel.seconds)}});
  }
  Json events = Json::array();
  for (const FaultRecord& fault : record.faults) {
    events.push_back({{"kind", fault.kind},
                      {"kernel", fault.kernel},
                      {"launch", fault.launch},
                      {"groups", orNull(fault.groups)},
                      {"units", fault.units},
                      {"description", fault.description}});
  }
  Json gpuTime;
  if (const auto time = deviceTimeOf(record)) {
    gpuTime = {{"protected_seconds", time->protectedSeconds},
               {"unprotected_seconds", time->unprotectedSeconds}};
  }
  const Json json{{"format", kFormat},
                  {"verdict", nameOf(verdictOf(outcome))},
                  {"command", outcome.command},
                  {"scheme", outcome.scheme},
                  {"program_status", orNull(outcome.programStatus)},
                  {"launches",
                   {{"total", record.protectedLaunches + record.unprotectedLaunches},
                    {"protected", record.protectedLaunches},
                    {"unprotected", record.unprotectedLaunches}}},
                  {"gpu_time", gpuTime},
                  {"faults",
                   {{"detected", record.faults.size()},
                    {"recovered", 0},
                    {"planted", record.plantedFaults},
                    {"events", events}}},
                  {"kernels", kernels},
                  {"shared_by_replicas", sharedByReplicas(outcome.scheme)},
                  {"notes", record.notes}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace twofold
