// Stands in for the back end where there is no CUDA toolkit to build it with.
#include "runtime/cuda/available.h"

namespace twofold::cuda {

std::vector<AvailableDevice> availableDevices() { return {}; }

}  // namespace twofold::cuda
