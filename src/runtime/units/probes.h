// Questions that only a kernel on the device can answer. Each blocks, on a queue of its own.
#pragma once

#include <vector>

#include "runtime/kernels/kernel_store.h"

namespace twofold {

/// The ids of the units on which a launch that fills the device lands.
std::vector<uint32_t> probeUnits(Device& device, KernelStore& store);
/// The same for each of the two partitions.
std::array<std::vector<uint32_t>, 2> probePartitions(Device& device, KernelStore& store);

/// The group size that the driver picks for a launch that gives none.
Extent probeGroupSize(Device& device, KernelStore& store, const Grid& grid);

}  // namespace twofold
