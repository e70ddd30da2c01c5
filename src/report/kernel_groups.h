// A framework launches hundreds of kernels. Its user knows them by their libraries.
#pragma once

#include "report/run_outcome.h"

namespace twofold {

/// The kernels of one library, on all devices, that were protected alike or unprotected for one
/// reason.
struct KernelGroup {
  /// The one that took longest. It points into the record.
  const KernelRecord* heaviest = nullptr;
  /// How many different names they have.
  size_t kernels = 0;
  /// How many entries of the record they are.
  size_t entries = 0;
  uint64_t launches = 0;
  std::optional<double> seconds;
};

/// Sorted by time, then by launches, the largest first.
std::vector<KernelGroup> groupKernels(const RunRecord& record);

/// How a protected kernel was protected: its route, with its scheme if that is not the run's.
std::string describeRoute(const KernelRecord& kernel, const std::string& schemeOfRun);

}  // namespace twofold
