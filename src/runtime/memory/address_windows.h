// A few ranges that cover all memory which kernels can reach, for a kernel that searches data for
// addresses. address_windows.cl takes them.
#pragma once

#include "device/cuda/device.h"

namespace twofold::cuda {

struct AddressWindows {
  ByteRange all;
  std::array<uint64_t, 8> starts{};
  std::array<uint64_t, 8> sizes{};
};

/// Where the device can use the host's pageable memory, they cover that too.
AddressWindows windowsAround(const RangeSet& memory, const CudaDevice& device);

}  // namespace twofold::cuda
