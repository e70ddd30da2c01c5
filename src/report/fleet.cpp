#include "report/fleet.h"

#include <algorithm>
#include <tuple>

#include "report/origin_reader.h"
#include "report/sampling.h"

namespace twofold {
namespace {

DeviceHistory firstEntry(const Origin& origin, const DeviceRecord& device,
                         const std::string& file) {
  return {.host = origin.host,
          .name = device.name,
          .uuid = device.uuid,
          .lastSeen = origin.started,
          .evidence = file};
}

void addCounts(DeviceHistory& sum, const DeviceHistory& more) {
  sum.records += more.records;
  sum.faults += more.faults;
  sum.plantedFaults += more.plantedFaults;
  sum.comparedLaunches += more.comparedLaunches;
  sum.passedScreens += more.passedScreens;
  sum.badUnits.insert(more.badUnits.begin(), more.badUnits.end());
  sum.plantedUnits.insert(more.plantedUnits.begin(), more.plantedUnits.end());
}

// A record that compared nothing is no worse than one that did; it only says less.
int gravityOf(const DeviceHistory& history) {
  return history.health() == Health::Untested
             ? 0
             : 1 + static_cast<int>(Health::NoFault) - static_cast<int>(history.health());
}

void readFindings(const JsonField& device, const std::optional<JsonField>& planted,
                  DeviceHistory& history) {
  const std::string verdict = device["verdict"].text();
  if (verdict != "pass" && verdict != "fail" && verdict != "incomplete")
    device["verdict"].reject("is none of pass, incomplete and fail");
  for (const JsonField& unit : device["bad_units"].elements()) {
    if (unit.count() > UINT32_MAX) unit.reject("is too large");
    if (verdict != "fail") device["verdict"].reject("is not 'fail', but there is a bad unit");
    const bool isPlanted = planted && (*planted)["unit"].count() == unit.count();
    (isPlanted ? history.plantedUnits : history.badUnits)
        .insert(static_cast<uint32_t>(unit.count()));
  }
  if (verdict == "pass") history.passedScreens = 1;
  if (verdict == "fail")
    (planted && history.badUnits.empty() ? history.plantedFaults : history.faults) = 1;
}

}  // namespace

Health DeviceHistory::health() const {
  if (!badUnits.empty()) return Health::BadUnit;
  if (faults > 0) return Health::Fault;
  if (plantedFaults > 0) return Health::PlantedFault;
  return comparedLaunches + passedScreens > 0 ? Health::NoFault : Health::Untested;
}

std::vector<DeviceHistory> historiesIn(const RunOutcome& outcome, const std::string& file) {
  const RunRecord& record = outcome.record;
  std::vector<DeviceHistory> histories;
  for (const auto& [device, work] : totalsByDevice(record)) {
    DeviceHistory& history = histories.emplace_back(firstEntry(outcome.origin, device, file));
    history.comparedLaunches = work.conclusive();
    for (const FaultRecord& fault : record.faults) {
      if (!isSameDevice(device, fault.device, fault.deviceUuid)) continue;
      const bool isPlanted = record.plantedFaults > 0 && !fault.besidePlanted;
      ++(isPlanted ? history.plantedFaults : history.faults);
      (isPlanted ? history.plantedUnits : history.badUnits)
          .insert(fault.badUnits.begin(), fault.badUnits.end());
      if (const auto rank = rankOf(record, fault.process)) history.ranks.insert(*rank);
    }
    // Such a record does not say on which device they were.
    history.faults += outcome.unlistedFaults.detected;
    if (!history.ranks.empty()) continue;
    for (const ProcessRecord& process : record.processes) {
      if (process.rank && std::ranges::count(process.deviceUuids, device.uuid) != 0)
        history.ranks.insert(*process.rank);
    }
  }
  // Its faults must not vanish with the names of their devices.
  if (histories.empty() && outcome.unlistedFaults.detected > 0)
    histories.emplace_back(firstEntry(outcome.origin, {}, file)).faults =
        outcome.unlistedFaults.detected;
  return histories;
}

std::vector<DeviceHistory> historiesInScreen(const JsonField& root, const std::string& file) {
  const Origin origin = readOrigin(root);
  std::vector<DeviceHistory> histories;
  for (const JsonField& device : root["screened"].elements()) {
    histories.push_back(firstEntry(origin, {device["name"].text(), device.textOr("uuid")}, file));
    readFindings(device, root.find("planted_fault"), histories.back());
  }
  return histories;
}

size_t Fleet::count(Health health) const {
  return static_cast<size_t>(std::ranges::count(devices, health, &DeviceHistory::health));
}

std::vector<DeviceHistory> mergeHistories(std::vector<DeviceHistory> histories) {
  std::map<std::array<std::string, 3>, DeviceHistory> merged;
  // A device's first entry is then the one that gives its evidence.
  std::ranges::sort(histories, std::greater(), [](const DeviceHistory& each) {
    return std::tuple_cat(std::tuple(gravityOf(each)), std::tie(each.lastSeen, each.evidence));
  });
  for (const DeviceHistory& more : histories) {
    const bool hasUuid = !more.uuid.empty();
    const auto [place, isNew] =
        merged.try_emplace({more.uuid, hasUuid ? "" : more.host, hasUuid ? "" : more.name}, more);
    if (isNew) continue;
    DeviceHistory& sum = place->second;
    addCounts(sum, more);
    if (sum.ranks.empty()) sum.ranks = more.ranks;
    if (more.lastSeen > sum.lastSeen)
      std::tie(sum.lastSeen, sum.host) = std::tie(more.lastSeen, more.host);
  }
  histories.clear();
  for (auto& [key, history] : merged) histories.push_back(std::move(history));
  std::ranges::sort(histories, {}, [](const DeviceHistory& each) {
    return std::tuple_cat(std::tuple(each.health(), UINT64_MAX - each.faults),
                          std::tie(each.host, each.ranks, each.uuid, each.name));
  });
  return histories;
}

}  // namespace twofold
