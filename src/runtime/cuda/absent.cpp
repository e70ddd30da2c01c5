// Stands in for the back end where there is no CUDA toolkit to build it with.
#include <twofold/error.h>

#include "runtime/cuda/available.h"

namespace twofold::cuda {

std::vector<AvailableDevice> availableDevices() { return {}; }

std::shared_ptr<Device> currentDevice() {
  throw UsageError("Twofold was built without a CUDA toolkit");
}

}  // namespace twofold::cuda
