// A fault as the journal, the run record and the event log all write it.
#pragma once

#include <nlohmann/json.hpp>
#include <twofold/record.h>

namespace twofold {

using Json = nlohmann::ordered_json;

template <class Value>
Json orNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json textOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json faultToJson(const FaultRecord& fault) {
  return {{"kind", fault.kind},
          {"kernel", fault.kernel},
          {"launch", fault.launch},
          {"groups", orNull(fault.groups)},
          {"units", fault.units},
          {"description", fault.description},
          {"device", fault.device},
          {"recovered", fault.recovered},
          {"diagnosis", textOrNull(fault.diagnosis)},
          {"quarantined", fault.quarantined},
          {"bad_units", fault.badUnits},
          {"resolution", fault.resolution},
          {"seconds_to_verdict", fault.secondsToVerdict},
          {"seconds_to_recovery", orNull(fault.secondsToRecovery)},
          {"evidence", fault.evidence},
          {"device_uuid", textOrNull(fault.deviceUuid)},
          {"pid", fault.process != 0 ? Json(fault.process) : Json()},
          {"step", textOrNull(fault.step)},
          {"raised", fault.raised},
          {"beside_planted", fault.besidePlanted}};
}

}  // namespace twofold
