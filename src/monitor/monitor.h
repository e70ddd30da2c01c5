// Tells of a job while it runs: on stderr, in its record, as metrics, and to `twofold status`. It
// works on a thread of the launcher and only reads the journals, so the program never waits for it.
#pragma once

#include <chrono>
#include <thread>

#include "launcher/collector.h"
#include "monitor/announcer.h"
#include "monitor/metrics.h"
#include "monitor/metrics_server.h"
#include "monitor/refreshed_file.h"
#include "monitor/status.h"

namespace twofold {

class Monitor {
 public:
  /// Each is empty if it is not wanted.
  struct Outputs {
    std::string record;
    std::string metricsFile;
    std::string metricsAddress;
  };

  /// `outcome` is that of a program which has yet to start. The files are written at once: that
  /// shows a bad path, and leaves no older ones to pass for this job's. Throws a UsageError.
  Monitor(const Collector& collector, RunOutcome outcome, const Outputs& outputs);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { stop(); }

  double elapsedSeconds() const;
  /// Falls silent, and leaves the last metrics in their file. The last record is the caller's to
  /// write.
  void finish(const RunOutcome& outcome);

 private:
  using Clock = std::chrono::steady_clock;

  void follow();
  void stop();
  /// Brings `outcome_` up to date, and announces what is new in it. False if nothing is.
  bool look();
  void publishMetrics(const RunOutcome& outcome);

  const Collector* collector_;
  RunOutcome outcome_;
  Clock::time_point start_ = Clock::now();
  Announcer announcer_;
  MetricsContext context_;
  std::optional<MetricsServer> server_;
  std::optional<RefreshedFile> metricsFile_;
  std::optional<RefreshedFile> recordFile_;
  StatusListener status_;
  /// The thread ends when this becomes readable.
  FileDescriptor stopEvent_;
  std::thread thread_;
};

}  // namespace twofold
