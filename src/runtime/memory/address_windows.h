// A few ranges that cover all memory which kernels can reach, for a kernel that searches data for
// addresses. address_windows.cl has the same layout.
#pragma once

#include "device/cuda/device.h"

namespace twofold::cuda {

struct AddressWindows {
  ByteRange all;
  std::array<ByteRange, 8> each;
};

/// Where the device can use the host's pageable memory, they cover that too.
AddressWindows windowsAround(const RangeSet& memory, const CudaDevice& device);

}  // namespace twofold::cuda
