#include <map>

#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "support/text.h"

namespace twofold::page {
namespace {

constexpr uint32_t kMostUnits = 1024;

struct UnitUse {
  std::array<bool, 2> replicas{};
  bool quarantined = false;
};

using UnitUses = std::map<uint32_t, UnitUse>;

struct Look {
  const char* colour;
  /// So that the map does not depend on colour.
  const char* mark;
  const char* meaning;
};

constexpr std::array<Look, 5> kLooks{{{"unseen", "–", "not seen"},
                                      {"first", "R0", "replica 0"},
                                      {"second", "R1", "replica 1"},
                                      {"both", "both", "both replicas, over the whole run"},
                                      {"quarantined", "✕", "quarantined"}}};

size_t lookOf(const UnitUse& use) {
  if (use.quarantined) return kLooks.size() - 1;
  return (use.replicas[0] ? 1 : 0) + (use.replicas[1] ? 2 : 0);
}

Html mapOf(UnitUses& units) {
  // Where ids are dense, a gap is a unit that ran nothing. Some vendors' ids are packed fields.
  if (const uint32_t last = units.rbegin()->first; last < kMostUnits) {
    for (uint32_t unit = 0; unit < last; ++unit) units.try_emplace(unit);
  }
  Html cells;
  std::map<size_t, uint64_t> counts;
  size_t drawn = 0;
  for (const auto& [unit, use] : units) {
    ++counts[lookOf(use)];
    if (drawn >= kMostUnits && !use.quarantined) continue;
    ++drawn;
    const Look& look = kLooks.at(lookOf(use));
    cells += styled("li", look.colour, tag("b", std::to_string(unit)) + look.mark);
  }
  Html legend;
  for (const auto& [look, count] : counts)
    legend += swatch(kLooks.at(look).colour,
                     formatted("{} ({})", kLooks.at(look).meaning, number(count)));
  return styled("ul", "units", cells) + styled("p", "legend", legend) +
         (drawn < units.size()
              ? remark(number(units.size() - drawn) + " more units are only in the record.")
              : Html());
}

}  // namespace

Html unitMaps(const RunRecord& record) {
  std::map<std::string, UnitUses> devices;
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.unprotectedReason) continue;
    for (size_t replica = 0; replica < 2; ++replica) {
      for (const uint32_t unit : kernel.units.at(replica))
        devices[labelOfDevice(record, kernel.device, kernel.deviceUuid)][unit].replicas.at(
            replica) = true;
    }
  }
  for (const auto& [device, units] : quarantinedUnitsOf(record)) {
    for (const uint32_t unit : units) devices[device][unit].quarantined = true;
  }
  if (devices.empty())
    return remark(
        "Units were not recorded, so this run does not show that the replicas were kept apart.");
  Html maps;
  for (auto& [device, units] : devices)
    maps += tag("figure", (device.empty() ? Html() : tag("figcaption", device)) + mapOf(units));
  return maps + remark(
                    "The map joins all protected launches. A unit can change sides between "
                    "launches, as it does after a fault.");
}

}  // namespace twofold::page
