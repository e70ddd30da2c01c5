#include "device/group_size.h"

#include <algorithm>

namespace twofold {

Extent chooseGroupSize(const Extent& global, const DeviceInfo& device, size_t mostItems) {
  mostItems = std::min(mostItems, device.maxGroupSize);
  size_t room = std::min<size_t>(mostItems, device.isCpu ? 4096 : 256);
  room = std::clamp<size_t>(volume(global) / device.units, 1, room);
  if (!device.isCpu) room = std::max(room, std::min<size_t>(mostItems, 64));
  Extent size{};
  for (size_t dimension = 0; dimension < 3; ++dimension) {
    size_t extent = std::min({room, global.at(dimension), device.maxGroupExtent.at(dimension)});
    while (global.at(dimension) % extent != 0) --extent;
    size.at(dimension) = extent;
    room /= extent;
  }
  return size;
}

}  // namespace twofold
