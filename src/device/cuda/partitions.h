// Ways to split a device's SMs for green contexts. Only the results of one split are sure to be
// disjoint. Failures throw DriverError.
#pragma once

#include <array>
#include <vector>

#include "device/cuda/api.h"

namespace twofold::cuda {

std::array<CUdevResource, 2> halvesOf(const Api& api, CUdevice device);
/// As many small groups as there can be, of which at least `least` must come out.
std::vector<CUdevResource> smallGroupsOf(const Api& api, CUdevice device, size_t least);

}  // namespace twofold::cuda
