// Questions that only a kernel on the device can answer. Each blocks, on a queue of its own.
#pragma once

#include <vector>

#include "device/device.h"

namespace twofold {

class Protector;

/// The ids of the units on which a launch that fills the device lands.
std::vector<uint32_t> probeUnits(Protector& protector);
/// The same for each of the two partitions.
std::array<std::vector<uint32_t>, 2> probePartitions(Protector& protector);

/// The group size that the driver picks for a launch that gives none.
Extent probeGroupSize(Protector& protector, const Grid& grid);

}  // namespace twofold
