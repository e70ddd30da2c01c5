#include "report/fleet_summary.h"

#include <algorithm>
#include <span>

#include "report/phrases.h"
#include "report/table.h"
#include "report/wrapping.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string named(const std::set<uint32_t>& units) {
  return formatted("unit{} {}", units.size() > 1 ? "s" : "",
                   describeUnits({units.begin(), units.end()}));
}

std::string listCounts(std::initializer_list<std::pair<size_t, std::string>> counts) {
  std::vector<std::string> parts;
  for (const auto& [count, text] : counts) {
    if (count > 0) parts.push_back(formatted("{} {}", count, text));
  }
  return join(parts, ", ");
}

std::string tableOf(std::span<const DeviceHistory> devices) {
  constexpr size_t kLongestName = 40;
  if (devices.empty()) return "";
  std::vector<TableRow> rows{{"host", "rank", "device", "faults", "compared", "finding"}};
  for (const DeviceHistory& device : devices) {
    rows.push_back({device.host.empty() ? "-" : fitted(device.host, kLongestName),
                    describeRanks(device),
                    fitted(device.uuid.empty() ? device.name : device.uuid, kLongestName),
                    std::to_string(device.faults), std::to_string(device.comparedLaunches),
                    describeHealth(device)});
  }
  return formatTable(rows, "lllrrl");
}

}  // namespace

std::string describeHealth(const DeviceHistory& device) {
  switch (device.health()) {
    case Health::BadUnit: return "bad " + named(device.badUnits);
    case Health::Fault: return "no unit named";
    case Health::PlantedFault:
      return device.plantedUnits.empty() ? "planted fault"
                                         : "planted on " + named(device.plantedUnits);
    case Health::Untested: return "untested";
    case Health::NoFault: break;
  }
  return "no fault found";
}

std::string describeRanks(const DeviceHistory& device) {
  constexpr size_t kLongest = 16;
  if (device.ranks.empty()) return "-";
  std::vector<std::string> ranks;
  ranks.reserve(device.ranks.size());
  for (const uint64_t rank : device.ranks) ranks.push_back(std::to_string(rank));
  return fitted(join(ranks, ","), kLongest);
}

std::string describeWorst(const Fleet& fleet) {
  const std::string all = counted(fleet.devices.size(), "device", "devices");
  if (const size_t bad = fleet.count(Health::BadUnit); bad > 0)
    return formatted("{} of {} {} a bad unit", bad, all, bad == 1 ? "has" : "have");
  if (const size_t faulty = fleet.count(Health::Fault); faulty > 0)
    return formatted("{} of {} had a fault", faulty, all);
  const size_t planted = fleet.count(Health::PlantedFault);
  const size_t tested = fleet.count(Health::NoFault) + planted;
  if (tested == 0) return "nothing was checked on any device";
  return formatted("no fault{} was found on {}{}", planted > 0 ? " but those planted" : "",
                   tested < fleet.devices.size() ? formatted("{} of ", tested) : "", all);
}

std::vector<std::string> describeContents(const Fleet& fleet) {
  const auto add = [](std::vector<std::string>& clauses, const char* label,
                      const std::string& counts) {
    if (!counts.empty()) clauses.push_back(label + counts);
  };
  std::vector<std::string> clauses;
  add(clauses, "devices: ",
      listCounts({{fleet.count(Health::BadUnit), "with a bad unit"},
                  {fleet.count(Health::Fault), "with a fault of no known unit"},
                  {fleet.count(Health::PlantedFault), "with a planted fault"},
                  {fleet.count(Health::Untested), "untested"},
                  {fleet.count(Health::NoFault), "with no fault found"}}));
  add(clauses, "records: ",
      listCounts(
          {{fleet.runs, "of run"}, {fleet.watches, "of watch"}, {fleet.screens, "of screen"}}));
  add(clauses, "among them: ",
      listCounts({{fleet.incomplete, "incomplete"}, {fleet.withoutDevice, "without a device"}}));
  if (!fleet.unreadable.empty())
    clauses.push_back(counted(fleet.unreadable.size(), "file was", "files were") +
                      " left out, and may hide a fault");
  return clauses;
}

std::string summarise(const Fleet& fleet) {
  constexpr size_t kUsualRows = 12;
  constexpr size_t kMostUnreadable = 3;
  const size_t faulty = fleet.faultyDevices();
  const size_t shown = std::max(faulty, std::min(kUsualRows, fleet.devices.size()));
  std::string text =
      messageLine("the fleet, worst device first") + tableOf(std::span(fleet.devices).first(shown));
  if (shown < fleet.devices.size())
    text +=
        formatted("  and {} more, none with a fault of its own\n", fleet.devices.size() - shown);
  for (const std::string& why :
       std::span(fleet.unreadable).first(std::min(kMostUnreadable, fleet.unreadable.size())))
    text += messageLine("left out: " + why);
  if (faulty > 0)
    text += messageLine("the worst device's evidence is in " + fleet.devices.front().evidence);
  for (const std::string& clause : describeContents(fleet))
    text += join(wrapped(clause, "twofold: ", "twofold:   ", kScreenLines).lines, "\n") + "\n";
  return text + messageLine(describeWorst(fleet));
}

}  // namespace twofold
