#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>
#include <sys/types.h>

#include "support/files.h"
#include "support/subprocess.h"

namespace twofold::bench {

/// A running workloads.py, which describes the orders. Each call waits for its answer, and throws
/// an Error with the end of the process's stderr if none comes. For one thread.
class WorkloadProcess {
 public:
  struct Ending {
    std::string digest;
    uint64_t reservedBytes = 0;
  };

  /// Does not wait for the imports. `label` names the process in errors.
  WorkloadProcess(std::string label, const std::vector<std::string>& command,
                  const EnvironmentChanges& environment = {});
  WorkloadProcess(const WorkloadProcess&) = delete;
  WorkloadProcess& operator=(const WorkloadProcess&) = delete;
  /// Kills it if it still runs.
  ~WorkloadProcess();

  /// Throws a UsageError if a module is missing.
  void awaitImports();
  /// By all processes together.
  int64_t usedDeviceBytes();
  void build();
  /// The milliseconds of each.
  std::vector<double> runSteps(size_t count);
  Ending end();
  /// After `end`. Throws unless the status is 0.
  void awaitExit();

 private:
  nlohmann::json ask(const std::string& order);
  /// Returns false at the end of the stream.
  bool receiveInto(std::string& text);
  int reap();
  [[noreturn]] void fail(const std::string& what);

  std::string label_;
  FileDescriptor channel_;
  FileDescriptor errors_;
  /// 0 once it is reaped.
  pid_t id_ = 0;
};

}  // namespace twofold::bench
