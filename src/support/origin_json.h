// The origin, the devices and the processes, as every kind of record writes them.
#pragma once

#include "support/fault_json.h"
#include "support/origin.h"

namespace twofold {

inline Json bundleToJson(const std::optional<BundleRecord>& bundle) {
  return bundle ? Json{{"path", bundle->path}, {"hash", textOrNull(bundle->hash)}} : Json();
}

/// Its keys go to the top level of a record.
inline Json originToJson(const Origin& origin) {
  return {{"started", textOrNull(origin.started)},
          {"host", textOrNull(origin.host)},
          {"twofold_version", textOrNull(origin.version)},
          {"bundle", bundleToJson(origin.bundle)}};
}

inline Json deviceToJson(const DeviceRecord& device) {
  return {{"name", device.name},
          {"uuid", textOrNull(device.uuid)},
          {"driver", device.driver},
          {"pci_address", textOrNull(device.pciAddress)}};
}

inline Json processToJson(const ProcessRecord& process) {
  return {{"pid", process.id},
          {"rank", orNull(process.rank)},
          {"program", process.program},
          {"program_hash", textOrNull(process.programHash)}};
}

template <class Value>
Json listToJson(const std::vector<Value>& values, Json (*convert)(const Value&)) {
  Json list = Json::array();
  for (const Value& value : values) list.push_back(convert(value));
  return list;
}

}  // namespace twofold
