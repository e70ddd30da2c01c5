// A job's counts in Prometheus's text format. Devices have dcgm-exporter's labels, so that the two
// can be joined. docs/fleet.md lists the metrics.
#pragma once

#include "report/run_outcome.h"

namespace twofold {

/// What the labels and the heartbeat need beside the record.
struct MetricsContext {
  /// The scheduler's name for the job. It may be empty.
  std::string job;
  /// Of `twofold` itself. It tells two jobs on one device apart.
  uint32_t process = 0;
  /// In the order of their numbers in nvidia-smi.
  std::vector<std::string> gpuUuids;
  /// Since the epoch.
  double nowSeconds = 0;
};

std::string toMetrics(const RunOutcome& outcome, const MetricsContext& context);

}  // namespace twofold
