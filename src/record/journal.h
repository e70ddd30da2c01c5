// The run record as one process writes it: counters in a mapped file, so that counting a launch
// needs no system call and a process that is killed loses nothing.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <twofold/record.h>

#include "device/device.h"
#include "record/reason.h"
#include "support/files.h"

namespace twofold {

class Journal {
 public:
  /// The counters of one kernel that is protected, or is not for one reason.
  class Tally {
   public:
    void countLaunch();
    /// Takes a launch back, so that it can be counted under a reason.
    void uncountLaunch();
    /// `unitMasks` holds replica 0's words, then replica 1's.
    void countVerdict(std::span<const uint32_t> unitMasks, std::span<const uint32_t> twinGaps,
                      std::chrono::nanoseconds latency);
    /// How long one of the launches took on the device.
    void addTiming(uint64_t nanoseconds);

   private:
    friend class Journal;
    struct Entry;
    Entry* entry_ = nullptr;
  };

  /// In memory.
  Journal();
  /// In a new file of the directory.
  explicit Journal(const std::filesystem::path& directory);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// Without a reason, of protected launches.
  Tally tally(const std::string& kernel, const std::string& scheme, const DeviceInfo& device,
              const std::optional<Reason>& reason);
  /// Numbers the launches of all kernels of that name, from 1.
  uint64_t numberLaunch(const std::string& kernel);
  void restartNumbering();
  void addFault(const FaultRecord& fault);
  /// Replaces what was added for the same launch.
  void resolveFault(const FaultRecord& fault);
  void addPlantedFault();
  /// A repeated note is kept once.
  void addNote(const std::string& note);
  void addStop(const std::string& cause);

  RunRecord read() const;
  /// The journals of all processes of a run, merged.
  static RunRecord readDirectory(const std::filesystem::path& directory);

 private:
  enum class Kind : uint8_t { None, Kernel, Fault, Planted, Note, Resolution, Stop };

  Tally::Entry* append(Kind kind, const std::vector<std::string>& fields);
  static void merge(std::string_view bytes, RunRecord& record);

  mutable std::mutex mutex_;
  FileDescriptor file_;
  std::vector<std::span<std::byte>> segments_;
  size_t usedInSegment_ = 0;
  std::map<std::vector<std::string>, Tally> tallies_;
  std::map<std::string, uint64_t> launchNumbers_;
  std::set<std::string> notes_;
};

/// The sorted numbers of the bits that are set.
std::vector<uint32_t> unitsInMask(std::span<const uint32_t> mask);

}  // namespace twofold
