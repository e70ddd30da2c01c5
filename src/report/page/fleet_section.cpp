#include <algorithm>

#include "report/fleet_summary.h"
#include "report/page/sections.h"
#include "report/page/widgets.h"

namespace twofold::page {
namespace {

// In the order of Health.
constexpr std::array kBadges{"badge fail", "badge fail", "badge warn", "badge warn",
                             "badge measured"};

Html evidenceOf(const DeviceHistory& device, const std::vector<RunEntry>& runs) {
  const Html file = styled("small", "library", device.evidence);
  const auto run = std::ranges::find(runs, device.evidence, &RunEntry::file);
  return run == runs.end() ? file
                           : element("a", {{"href", "#" + runAnchor(run - runs.begin())}}, file);
}

Row rowOf(const DeviceHistory& device, const std::vector<RunEntry>& runs) {
  constexpr size_t kLengthOfDate = 10;
  return {styled("span", kBadges.at(static_cast<size_t>(device.health())), describeHealth(device)) +
              (device.health() < Health::Untested ? evidenceOf(device, runs) : Html()),
          device.host.empty() ? "–" : device.host,
          describeRanks(device),
          code(device.uuid) + styled("small", "library", device.name),
          number(device.faults),
          number(device.comparedLaunches),
          number(device.records),
          device.lastSeen.substr(0, kLengthOfDate)};
}

}  // namespace

Html fleetSection(const Fleet& fleet, const std::vector<RunEntry>& runs) {
  std::vector<Row> faulty;
  std::vector<Row> others;
  for (const DeviceHistory& device : fleet.devices)
    (device.health() <= Health::Fault ? faulty : others).push_back(rowOf(device, runs));
  std::vector<Row> unreadable;
  unreadable.reserve(fleet.unreadable.size());
  for (const std::string& why : fleet.unreadable) unreadable.push_back({why});
  const auto devices = [](const std::vector<Row>& rows) {
    return table(
        {"Finding", "Host", "Rank", "Device", "Faults", "Compared", "Records", "Last seen"},
        "llllrrrr", rows);
  };
  return element("article", {{"id", "fleet"}},
                 tag("h2", "The fleet") +
                     section("Devices with faults, the worst first", devices(faulty)) +
                     section(faulty.empty() ? "Devices" : "Other devices", devices(others)) +
                     remark("“Compared” counts the launches that were protected or sampled. A rank "
                            "is from the device's worst or latest record that has one. A device "
                            "that is in no record is not here.") +
                     section("Files that were left out", table({"Cause"}, "l", unreadable)));
}

}  // namespace twofold::page
