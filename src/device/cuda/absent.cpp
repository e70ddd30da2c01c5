// Stands in for the back end where there is no CUDA toolkit to build it with.
#include <twofold/error.h>

#include "device/cuda/available.h"

namespace twofold::cuda {

std::vector<AvailableDevice> availableDevices() { return {}; }

std::string whyNoDevices() { return "Twofold was built without the CUDA 13 toolkit"; }

std::shared_ptr<Device> currentDevice() { throw UsageError(whyNoDevices()); }

}  // namespace twofold::cuda
