#pragma once

#include "bench/bench.h"
#include "bench/timing.h"
#include "device/device.h"

namespace twofold::bench {

/// The path of the program in which the suite measures. Throws a UsageError if it was not built.
std::string probeFor(const std::string& suite);

/// The number by which another process finds this CUDA device.
std::string cudaOrdinalOf(const DeviceInfo& device);

/// Each scheme through the public library, checking included, against the original kernel.
std::vector<Result> diverseSuite(const Arguments& arguments, const DeviceInfo& device);

/// The paper's six set-ups, which separate the cost of doubling from the cost of placement. As in
/// the paper, nothing is compared.
std::vector<Result> setupsSuite(const Arguments& arguments, const DeviceInfo& device);

/// What interception adds to a tiny launch and to start-up, in a separate process. On a CUDA device
/// it is countedLaunchSuite.
std::vector<Result> launchSuite(const Arguments& arguments, const DeviceInfo& device);

/// What the host pays for a CUDA launch that Twofold only counts, over the driver's own launch.
std::vector<Result> countedLaunchSuite(const Arguments& arguments, const DeviceInfo& device);

/// Campaigns through the library for each fault model and scheme, and the time for a trial.
std::vector<Result> faultsSuite(const Arguments& arguments, const DeviceInfo& device);

/// What being ready to recover costs in small launches without a fault, none of which may raise an
/// alarm.
std::vector<Result> recoverySuite(const Arguments& arguments, const DeviceInfo& device);

/// Each scheme of redundant multithreading, like diverseSuite, with the energy that it takes.
std::vector<Result> multithreadingSuite(const Arguments& arguments, const DeviceInfo& device);

/// k-means under each placement of its guards, against none. Also prints the bytes that each moves.
std::vector<Result> guardsSuite(const Arguments& arguments, const DeviceInfo& device);

/// The energy of planned schedules against the optimum, and the time for planning.
std::vector<Result> scheduleSuite(const Arguments& arguments, const DeviceInfo& device);

/// The latency of the persistent service against a launch for each batch.
std::vector<Result> serviceSuite(const Arguments& arguments, const DeviceInfo& device);

/// Optical flow, tiled for the cache, against the same launches whole.
std::vector<Result> tilingSuite(const Arguments& arguments, const DeviceInfo& device);

/// Five embedded workloads on CPU threads and on the device, plain and protected.
std::vector<Result> embeddedSuite(const Arguments& arguments, const DeviceInfo& device);

/// Kernels in plain C++ against the same in CUDA, or on a CPU against loops, in a separate process.
std::vector<Result> offloadSuite(const Arguments& arguments, const DeviceInfo& device);

/// Fused image pipelines against a kernel for each operator, and on a CPU against other libraries.
std::vector<Result> imageSuite(const Arguments& arguments, const DeviceInfo& device);

/// Ray casting on the CPU and the GPU against Embree, in a separate process.
std::vector<Result> raysSuite(const Arguments& arguments, const DeviceInfo& device);

/// A cuBLAS matrix product on partitions, copies and comparison included, against a plain one.
std::vector<Result> partitionsSuite(const Arguments& arguments, const DeviceInfo& device);

/// Whole steps of unmodified PyTorch models under `twofold run`'s defaults, against the same
/// without.
std::vector<Result> frameworksSuite(const Arguments& arguments, const DeviceInfo& device);

/// The same steps under `twofold watch`, at two budgets.
std::vector<Result> watchSuite(const Arguments& arguments, const DeviceInfo& device);

}  // namespace twofold::bench
