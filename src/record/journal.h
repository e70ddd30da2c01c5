// The run record as one process writes it: counters in memory that `twofold run` maps too, so that
// counting a launch needs no system call and a process that is killed loses nothing. Safe for
// several threads.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <twofold/record.h>

#include "device/device.h"
#include "record/reason.h"
#include "record/shared_memory.h"
#include "support/files.h"

namespace twofold {

class RunLink;
enum class EntryKind : uint8_t;
struct KernelCounters;

/// How a kernel is protected: as Twofold's compiler has rewritten it, or by running it twice as it
/// is.
enum class Route : uint8_t { Rewritten, Unchanged };

class Journal {
 public:
  /// The counters of one kernel that is protected, or is not for one reason.
  class Tally {
   public:
    void countLaunch();
    /// Takes a launch back, so that it can be counted under a reason.
    void uncountLaunch();
    void moveLaunches(uint64_t launches, Tally& to);
    /// `unitMasks` holds replica 0's words, then replica 1's.
    void countVerdict(std::span<const uint32_t> unitMasks, std::span<const uint32_t> twinGaps,
                      std::chrono::nanoseconds latency, uint64_t launches = 1);
    /// How long one of the launches took on the device. In the mean it stands for so many.
    void addTiming(uint64_t nanoseconds, uint64_t launches = 1);
    /// Of those timings, if there are any.
    std::optional<double> meanSeconds() const;

    // For `twofold watch`, on the kernel's tally of ReasonCode::NotSampled. None counts a launch.
    /// A launch was compared, whatever came of it. It took that long on the device.
    void countSample(uint64_t nanoseconds);
    /// A launch was drawn, and could not be sampled.
    void countSkip();
    /// A sample, counted as one too, differed for a cause that could not be shown to be a fault.
    void countUnexplained();
    /// Time that sampling added to the program's.
    void addOverhead(uint64_t nanoseconds);

   private:
    friend class Journal;
    KernelCounters* counters_ = nullptr;
  };

  struct Totals {
    uint64_t launches = 0;
    /// Those that got their verdict.
    uint64_t checked = 0;
    /// Those that are listed with a reason. The rest await their verdict.
    uint64_t unprotected = 0;
    /// How often a gap was added, repeated ones too.
    uint64_t gaps = 0;
    uint64_t faults = 0;
  };

  /// Part of that run's record, or for this process alone. If the run gives it no more room, it
  /// goes on alone and leaves a gap in the run's record.
  explicit Journal(const RunLink* run = nullptr);

  /// Without a reason, of protected launches.
  Tally tally(const std::string& kernel, const std::string& scheme, const DeviceInfo& device,
              const std::optional<Reason>& reason, Route route = Route::Rewritten,
              const std::string& library = "");
  /// The number of the last launch of any kernel of that name. It lives as long as the journal.
  std::atomic<uint64_t>& lastLaunchNumber(const std::string& kernel);
  void restartNumbering();
  void addFault(const FaultRecord& fault);
  /// Replaces what was added for the same launch.
  void resolveFault(const FaultRecord& fault);
  void addPlantedFault();
  // Each of these keeps a repeated one once.
  void addDevice(const DeviceInfo& device);
  void addNote(const std::string& note);
  /// Says that there may be work which no tally counts. The run is then not `checked`.
  void addGap(const std::string& gap);
  void addStop(const std::string& cause);

  /// Whether the run can read all of it.
  bool isShared() const;
  RunRecord read() const;
  /// Far cheaper than `read`.
  Totals totals() const;

 private:
  /// Gives the place of the entry's counters.
  std::byte* append(EntryKind kind, const std::string& json);
  void appendOnce(EntryKind kind, const std::string& json);
  void addSegment(size_t leastBytes);

  mutable std::mutex mutex_;
  const RunLink* run_;
  std::vector<SharedMemory> segments_;
  std::span<std::byte> room_;
  std::map<std::array<std::string, 8>, Tally> tallies_;
  std::map<std::string, std::atomic<uint64_t>> launchNumbers_;
  std::set<std::pair<EntryKind, std::string>> appended_;
  uint64_t gaps_ = 0;
  uint64_t faults_ = 0;
};

DeviceRecord recordOf(const DeviceInfo& device);

/// The sorted numbers of the bits that are set.
std::vector<uint32_t> unitsInMask(std::span<const uint32_t> mask);

}  // namespace twofold
