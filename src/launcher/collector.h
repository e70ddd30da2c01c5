// The run's end of record/run_link.h: it hands out memory for journals, and reads them.
#pragma once

#include <filesystem>
#include <mutex>
#include <thread>
#include <vector>

#include "record/run_link.h"
#include "support/files.h"

namespace twofold {

/// Serves on a thread of its own. Safe for several threads.
class Collector {
 public:
  /// It also listens at `socketPath`, if that is not empty and can be created.
  explicit Collector(const std::filesystem::path& socketPath = {});
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();

  const RunAddress& address() const { return address_; }
  /// All that the run's processes have recorded so far. It does not hold them up, so it can be
  /// called while they run.
  RunRecord read() const;
  /// It grows with each new kernel, fault or note, but not with their counts. It costs far less
  /// than `read`.
  size_t bytesRecorded() const;

 private:
  void serve();
  void answer(const FileDescriptor& connection);

  RunAddress address_;
  std::vector<FileDescriptor> listeners_;
  /// Serving ends when the second is closed.
  std::array<FileDescriptor, 2> stopPipe_;
  FileDescriptor boardFile_;
  SharedMemory board_;
  mutable std::mutex mutex_;
  /// It only grows.
  std::vector<SharedMemory> segments_;
  /// How far each is known to be filled.
  mutable std::vector<size_t> ends_;
  bool refusedSegment_ = false;
  std::thread thread_;
};

}  // namespace twofold
