// Changes what earlier kernels have left in shared memory, to show whether a kernel's results
// depend on it.
#pragma once

#include "device/cuda/program.h"

namespace twofold::cuda {

/// `kernel` is that of leftovers.cl. It waits. Throws DriverError.
inline void leaveJunk(Queue& queue, CudaKernel& kernel, const DeviceInfo& device, uint32_t junk) {
  constexpr size_t kThreads = 256;
  // So many fit on a unit at once.
  constexpr size_t kGroupsOnUnit = 4;
  queue.launch(
      kernel, {byValue(junk)},
      {.global = {device.units * kGroupsOnUnit * kThreads, 1, 1}, .local = Extent{kThreads, 1, 1}});
  queue.finish();
}

}  // namespace twofold::cuda
