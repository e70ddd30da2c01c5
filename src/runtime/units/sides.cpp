#include "runtime/units/sides.h"

#include <algorithm>
#include <map>

#include "manifest/control_block.h"

namespace twofold {

std::vector<uint32_t> splitUnits(const Device& device, const std::vector<uint32_t>& units) {
  std::map<uint32_t, uint32_t> sideOfCluster;
  for (const uint32_t unit : units) {
    sideOfCluster.try_emplace(device.clusterOf(unit), sideOfCluster.size() % 2);
  }
  std::vector<uint32_t> sides(layout::kMaxUnits, layout::kSideExcluded);
  for (uint32_t unit = 0; unit < device.info().unitLimit; ++unit) {
    const uint32_t cluster = device.clusterOf(unit);
    sides[unit] = sideOfCluster.try_emplace(cluster, cluster % 2).first->second;
  }
  return sides;
}

std::vector<uint32_t> splitGpcs(std::vector<std::vector<uint32_t>> gpcs) {
  if (gpcs.size() < 2) return {};
  std::ranges::sort(gpcs, std::greater(), [](const auto& units) { return units.size(); });
  std::vector<uint32_t> sides(layout::kMaxUnits, layout::kSideExcluded);
  std::array<size_t, 2> sizes{};
  for (const std::vector<uint32_t>& units : gpcs) {
    const uint32_t smaller = sizes[1] < sizes[0] ? 1 : 0;
    for (const uint32_t unit : units) sides.at(unit) = smaller;
    sizes.at(smaller) += units.size();
  }
  return sides;
}

}  // namespace twofold
