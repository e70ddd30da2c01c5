#include "runtime/units/quarantine.h"

#include <algorithm>
#include <cctype>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <twofold/error.h>

#include "manifest/control_block.h"
#include "support/files.h"
#include "support/json_depth.h"
#include "support/text.h"
#include "support/utc_time.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using UnitsByDevice = std::map<std::string, std::set<uint32_t>>;

constexpr int kFormat = 1;
// An object that keeps its order is searched key by key.
constexpr size_t kMostKeys = 10'000;
constexpr size_t kMostBytes = size_t{16} << 20;
// Other records have a "format" too; this key tells the list from them.
constexpr const char* kDevicesKey = "quarantine";

// Other tools print UUIDs in capitals, or without the prefix.
std::string keyOfUuid(std::string uuid) {
  std::ranges::transform(uuid, uuid.begin(), [](unsigned char byte) { return std::tolower(byte); });
  std::erase(uuid, ' ');
  return uuid.starts_with("gpu-") ? uuid.substr(4) : uuid;
}

std::string keyOf(const DeviceInfo& device) {
  return device.uuid.empty() ? "named " + device.name : keyOfUuid(device.uuid);
}

[[noreturn]] void refuse(const std::string& path, const std::string& cause) {
  throw UsageError(formatted("cannot use the quarantine file {}: {}", path, cause));
}

Json parseStrictly(const std::string& text, const std::string& path) {
  // The parser would take it for the end.
  if (text.find('\0') != std::string::npos) refuse(path, "it is not JSON: it holds a zero byte");
  if (nestsTooDeeply(text)) refuse(path, "it is nested too deeply");
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int, Json::parse_event_t event, const Json& value) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    // Only the last would count, and the units under the first would be back in use.
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
      refuse(path, formatted("it has the key {} twice", value.dump()));
    if (!keys.empty() && keys.back().size() > kMostKeys)
      refuse(path, formatted("an object has more than the limit of {} keys", kMostKeys));
    // Keeps no value, because with a callback the parser searches all that it has kept.
    return event == Json::parse_event_t::object_start ||
           event == Json::parse_event_t::array_start || event == Json::parse_event_t::key;
  };
  try {
    std::ignore = Json::parse(text, watch);
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    refuse(path, formatted("it is not JSON: {}", message.substr(message.find("] ") + 2, 200)));
  }
}

Json readList(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) refuse(path, "it is not a regular file");
  const bool absent = status.type() == fs::file_type::not_found;
  const std::string text = absent ? "" : decodeText(readFile(path, kMostBytes), path);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    return {{"format", kFormat}, {kDevicesKey, Json::object()}};

  Json list = parseStrictly(text, path);
  const Json format = list.is_object() ? list.value("format", Json()) : Json();
  if (format.is_number() && format > kFormat) {
    refuse(path, formatted("it has format {}, and this Twofold reads format {}; upgrade Twofold",
                           format.dump(), kFormat));
  }
  if (!list.contains(kDevicesKey))
    refuse(path, formatted("it is some other file, with no \"{}\" key", kDevicesKey));
  if (format != kFormat) refuse(path, formatted("its \"format\" must be the number {}", kFormat));
  if (!list[kDevicesKey].is_object())
    refuse(path, formatted("\"{}\" must be an object whose keys are UUIDs", kDevicesKey));
  return list;
}

UnitsByDevice unitsIn(const Json& list, const std::string& path) {
  UnitsByDevice units;
  for (const auto& [uuid, device] : list.at(kDevicesKey).items()) {
    if (!device.contains("units") || !device["units"].is_array())
      refuse(path, formatted("{} has no list of \"units\"", uuid));
    for (const Json& entry : device["units"]) {
      const Json& unit = entry.contains("unit") ? entry["unit"] : entry;
      if (!unit.is_number_unsigned() || unit.get<uint64_t>() >= layout::kMaxUnits) {
        refuse(path, formatted("{} lists the unit {:.80}, which is not a number from 0 to {}", uuid,
                               unit.dump(), layout::kMaxUnits - 1));
      }
      units[keyOfUuid(uuid)].insert(unit.get<uint32_t>());
    }
  }
  return units;
}

// A writer replaces the file, so whoever waited for it holds a lock on nothing and starts over.
FileDescriptor lockCurrentFile(const std::string& path) {
  for (;;) {
    FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!file) throwSystemError("cannot write " + path);
    lockExclusively(file, path);
    struct stat locked{};
    struct stat current{};
    if (fstat(file.get(), &locked) != 0) throwSystemError("cannot lock " + path);
    if (stat(path.c_str(), &current) == 0 && current.st_ino == locked.st_ino) return file;
  }
}

void replaceKeepingMode(const std::string& path, const std::string& text) {
  // replaceFile would write through a link in place, where a reader could see half a list.
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  if (error) refuse(path, error.message());
  const fs::perms mode = fs::status(target, error).permissions();
  replaceFile(target, text);
  if (!error) fs::permissions(target, mode, error);
}

}  // namespace

Quarantine::Quarantine(std::string path) : path_(std::move(path)) {
  // The program may change its directory.
  std::error_code error;
  if (const fs::path absolute = fs::absolute(path_, error); !path_.empty() && !error)
    path_ = absolute;
  reload();
}

std::set<uint32_t> Quarantine::unitsOf(const DeviceInfo& device) const {
  const std::scoped_lock lock(mutex_);
  const auto found = units_.find(keyOf(device));
  return found == units_.end() ? std::set<uint32_t>() : found->second;
}

std::vector<std::string> Quarantine::keysOtherThan(const std::vector<std::string>& uuids) const {
  if (path_.empty()) return {};
  const Json list = readList(path_);
  std::vector<std::string> keys;
  for (const auto& [key, device] : list.at(kDevicesKey).items()) {
    if (std::ranges::count(uuids, keyOfUuid(key), keyOfUuid) == 0) keys.push_back(key);
  }
  return keys;
}

void Quarantine::add(const DeviceInfo& device, uint32_t unit, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  units_[keyOf(device)].insert(unit);
  if (path_.empty()) return;
  if (device.uuid.empty()) {
    throw UsageError(formatted("{} has no UUID, so unit {} is quarantined for this run only",
                               device.name, unit));
  }
  const FileDescriptor fileLock = lockCurrentFile(path_);
  Json list = readList(path_);
  if (unitsIn(list, path_)[keyOf(device)].contains(unit)) return;
  Json& entry = list[kDevicesKey][device.uuid];
  entry.emplace("name", device.name);
  entry["units"].push_back({{"unit", unit}, {"reason", reason}, {"time", utcNow()}});
  replaceKeepingMode(path_, list.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

void Quarantine::reload() {
  const std::scoped_lock lock(mutex_);
  units_ = path_.empty() ? UnitsByDevice() : unitsIn(readList(path_), path_);
}

}  // namespace twofold
