#pragma once

#include "bench/frameworks/workload_process.h"
#include "bench/frameworks/workloads.h"
#include "bench/timing.h"
#include "launcher/environment.h"

namespace twofold::bench {

struct ProcessFigures {
  Result steps;
  int64_t deviceBytes = 0;
  WorkloadProcess::Ending ending;
};

/// A workload without Twofold and with it.
struct WorkloadComparison {
  ProcessFigures without;
  ProcessFigures with;
  std::string verdict;
  /// Of the GPU time. Nothing if no launch was timed.
  std::optional<double> protectedShare;
};

/// One workload in two processes, one of them under Twofold's default options. Neither touches the
/// device before `compare`.
class WorkloadPair {
 public:
  WorkloadPair(const Workload& workload, const std::vector<std::string>& command);

  void awaitImports();
  /// Times the two in turns, and ends them. `observer` reads the device's memory: it must be a
  /// third process, so that the contexts of both are counted. Throws an Error if a process fails,
  /// if Twofold raises an alarm, or if it protects nothing.
  WorkloadComparison compare(WorkloadProcess& observer, bool quick);

 private:
  WorkloadComparison measure(WorkloadProcess& observer, bool quick);

  std::string name_;
  bool fillsGpu_;
  Interception interception_;
  WorkloadProcess unprotected_;
  WorkloadProcess protected_;
};

}  // namespace twofold::bench
