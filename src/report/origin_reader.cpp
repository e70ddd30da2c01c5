#include "report/origin_reader.h"

namespace twofold {
namespace {

std::vector<JsonField> elementsAt(const JsonField& owner, const char* key) {
  const auto list = owner.find(key);
  return list ? list->elements() : std::vector<JsonField>();
}

}  // namespace

Origin readOrigin(const JsonField& owner) {
  Origin origin{owner.textOr("started"), owner.textOr("host"), owner.textOr("twofold_version")};
  if (const auto bundle = owner.find("bundle"))
    origin.bundle = {(*bundle)["path"].text(), bundle->textOr("hash")};
  return origin;
}

std::vector<DeviceRecord> readDevices(const JsonField& owner) {
  std::vector<DeviceRecord> devices;
  for (const JsonField& field : elementsAt(owner, "devices")) {
    devices.push_back({field["name"].text(), field.textOr("uuid"), field.textOr("pci_address"),
                       field.textOr("driver")});
  }
  return devices;
}

std::vector<ProcessRecord> readProcesses(const JsonField& owner) {
  std::vector<ProcessRecord> processes;
  for (const JsonField& field : elementsAt(owner, "processes")) {
    const auto rank = field.find("rank");
    processes.push_back({readProcessId(field), rank ? std::optional(rank->count()) : std::nullopt,
                         field.textOr("program"), field.textOr("program_hash")});
    if (const auto uuids = field.find("device_uuids"))
      processes.back().deviceUuids = uuids->texts();
  }
  return processes;
}

uint32_t readProcessId(const JsonField& owner) {
  const auto id = owner.find("pid");
  if (id && id->count() > UINT32_MAX) id->reject("is too large");
  return id ? static_cast<uint32_t>(id->count()) : 0;
}

}  // namespace twofold
