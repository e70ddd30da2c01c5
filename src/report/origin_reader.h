// Reads what support/origin_json.h writes. Records of an earlier release lack all of it.
#pragma once

#include "report/json_field.h"
#include "support/origin.h"

namespace twofold {

// Each takes the object that has the keys.
Origin readOrigin(const JsonField& owner);
std::vector<DeviceRecord> readDevices(const JsonField& owner);
std::vector<ProcessRecord> readProcesses(const JsonField& owner);
/// 0 if it has none.
uint32_t readProcessId(const JsonField& owner);

}  // namespace twofold
