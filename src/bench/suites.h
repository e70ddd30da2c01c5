#pragma once

#include "bench/bench.h"
#include "bench/timing.h"
#include "runtime/device.h"

namespace twofold::bench {

/// Each scheme through the public library, checking included, against the original kernel.
std::vector<Result> diverseSuite(const Arguments& arguments, const DeviceInfo& device);

/// The paper's six set-ups, which separate the cost of doubling from the cost of placement. As in
/// the paper, nothing is compared.
std::vector<Result> setupsSuite(const Arguments& arguments, const DeviceInfo& device);

/// What interception adds to a tiny launch and to start-up, in a separate process.
std::vector<Result> launchSuite(const Arguments& arguments, const DeviceInfo& device);

/// A cuBLAS matrix product on partitions, copies and comparison included, against a plain one.
std::vector<Result> partitionsSuite(const Arguments& arguments, const DeviceInfo& device);

}  // namespace twofold::bench
