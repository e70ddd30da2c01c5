// Runs a saved case on each unit of a device alone.
#pragma once

#include "runtime/sampling/cuda/test_case.h"

namespace twofold::cuda {

struct UnitRuns {
  uint32_t unit = 0;
  uint32_t runs = 0;
  /// Those whose results are not the ones that most runs on all units gave.
  uint32_t deviations = 0;
};

/// Throws a UsageError if the device cannot load or launch its kernel, or keep that to one unit, or
/// if no result is that of most runs. Other failures throw DriverError.
std::vector<UnitRuns> runOnEachUnit(const TestCase& testCase,
                                    const std::shared_ptr<CudaDevice>& device, uint32_t runs);

}  // namespace twofold::cuda
