// Stands in for the GPU agent where there is no CUDA toolkit to build it with.
#include "offload/gpu.h"

namespace twofold::offload::detail {

Gpu* theGpu() { return nullptr; }

}  // namespace twofold::offload::detail
