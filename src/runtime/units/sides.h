// Which units run which replica.
#pragma once

#include <cstdint>
#include <vector>

#include "device/device.h"

namespace twofold {

/// The side of every unit id. Whole clusters go to the two sides in turn, in the order of `units`.
/// An id that is not among them gets a side by its cluster's parity.
std::vector<uint32_t> splitUnits(const Device& device, const std::vector<uint32_t>& units);

/// Whole GPCs, so that the sides are about equal; other units are excluded. Empty for fewer than
/// two.
std::vector<uint32_t> splitGpcs(std::vector<std::vector<uint32_t>> gpcs);

}  // namespace twofold
