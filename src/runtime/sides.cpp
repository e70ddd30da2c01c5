#include "runtime/sides.h"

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

}  // namespace twofold
