// A fault as the run record and the event log both write it.
#pragma once

#include <nlohmann/json.hpp>
#include <twofold/record.h>

namespace twofold {

using Json = nlohmann::ordered_json;

template <class Value>
Json orNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json faultToJson(const FaultRecord& fault) {
  return {{"kind", fault.kind},
          {"kernel", fault.kernel},
          {"launch", fault.launch},
          {"groups", orNull(fault.groups)},
          {"units", fault.units},
          {"description", fault.description},
          {"device", fault.device},
          {"recovered", fault.recovered},
          {"diagnosis", fault.diagnosis.empty() ? Json() : Json(fault.diagnosis)},
          {"quarantined", fault.quarantined},
          {"resolution", fault.resolution},
          {"seconds_to_verdict", fault.secondsToVerdict},
          {"seconds_to_recovery", orNull(fault.secondsToRecovery)}};
}

}  // namespace twofold
