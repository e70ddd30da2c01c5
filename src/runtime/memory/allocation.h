// What Twofold knows about one of the program's allocations: its mirror, which parts of that are
// stale, its checksums, and who is using it. The StateLock guards it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "device/device.h"
#include "support/state_lock.h"

namespace twofold {

enum class Access : uint8_t { Read, Write };

/// A queue on which launches may still wait for their verdicts. Their epochs count up from 1.
class MemoryUser {
 public:
  virtual ~MemoryUser() = default;
  virtual Queue& queue() const = 0;
  /// All launches up to this one have their verdicts.
  virtual uint64_t settledEpoch() const = 0;
  /// Waits for the verdict on every launch. Throws FaultDetected, now and from then on, if one
  /// failed and was not recovered.
  virtual void settle() = 0;
  /// Whether the queue is behind a command that may be waiting for the program.
  virtual bool isHeld() = 0;
  /// Does what isHeld may have to wait for, and says whether there was anything to do.
  virtual bool lookedForHold() = 0;
  /// Gives that command a moment to end. Throws Unprotectable if it does not.
  virtual void awaitRelease() = 0;
};

/// Checksums of a part of an allocation, on the device, from before a launch read it.
struct Baseline {
  std::shared_ptr<Memory> sums;
  /// What was written since, from the start of the part.
  RangeSet stale;
  /// How many bytes the launches so far have earned the right to sum.
  size_t credit = 0;
};

/// What Options::guardAll knows about an allocation.
struct GuardState {
  /// All of the allocation. Empty if it cannot be guarded.
  std::function<std::shared_ptr<Memory>()> memory;
  /// One for each block, unless that may have been written since. Empty before the first.
  std::vector<std::optional<uint64_t>> sums;
  /// Counts the writes, so that sums which were taken during one are not trusted.
  uint64_t version = 0;
  /// A launch has read it since it was last verified.
  bool wasRead = false;
  /// The last launch that had it as an argument, in words.
  std::string lastUse;
};

class Allocation {
 public:
  /// What one queue has done with the allocation. Epochs are 0 where there is no such launch.
  struct Use {
    std::weak_ptr<MemoryUser> user;
    uint64_t lastLaunch = 0;
    uint64_t lastWritingLaunch = 0;
    /// A write by something other than a protected launch may still be in its queue.
    bool hasForeignWrite = false;
    /// The queue has held a write of any kind.
    bool hasEverWritten = false;
    /// Each queue takes its own, so that none has to wait for another's.
    std::map<ByteRange, Baseline> baselines;
  };

  enum class Writer : uint8_t { Transfer, Kernel };

  /// `hostAddress` is the program's own memory behind it, if any.
  explicit Allocation(size_t size, uintptr_t hostAddress = 0)
      : size_(size), hostAddress_(hostAddress) {}

  size_t size() const { return size_; }
  uintptr_t hostAddress() const { return hostAddress_; }

  void noteMapped() { ++mappings_; }
  void noteUnmapped() { mappings_ -= mappings_ > 0 ? 1 : 0; }
  /// The host can reach it without a call that Twofold sees.
  bool hostVisible() const { return hostAddress_ != 0 || mappings_ > 0; }

  bool hasMirror() const { return mirror_ != nullptr; }
  /// All of the new mirror is stale. Null drops the mirror.
  void setMirror(std::shared_ptr<Memory> mirror);
  std::shared_ptr<Memory> mirrorOf(ByteRange range);
  std::vector<ByteRange> staleParts(ByteRange range) const { return stale_.within(range); }
  void markStale(ByteRange range);
  void markFresh(ByteRange range) { stale_.remove(range); }

  /// How often any of it has been noted as written.
  uint64_t writes() const { return writes_; }
  /// Makes the baselines of the range stale.
  void noteWrite(ByteRange range, Writer writer);
  /// The same for a write that does not reach the mirror.
  void noteForeignWrite(ByteRange range, Writer writer);
  /// Whether a kernel, and not a transfer, may have been the last to write any of the range.
  bool isComputed(ByteRange range) const { return !computed_.within(range).empty(); }

  Use& useBy(const std::shared_ptr<MemoryUser>& user);
  std::vector<Use>& uses() { return uses_; }
  /// A queue other than `except` whose launches must have their verdicts before such an access, if
  /// there is one.
  std::shared_ptr<MemoryUser> conflictWith(Access access, const MemoryUser* except = nullptr) const;
  /// On any queue.
  bool hasPendingLaunch() const { return guard.wasRead || conflictWith(Access::Write); }

  /// Set where the mirror cannot be just any memory. Throws DriverError.
  std::function<std::shared_ptr<Memory>()> allocateMirror;
  /// What the last launch that was given a checkpoint found here, and in the mirror. Without
  /// Options::checkpoint, the copies of up to two restore points.
  std::array<std::shared_ptr<Memory>, 2> checkpoints;
  std::array<std::weak_ptr<const void>, 2> checkpointOwners;
  /// The program's calls that are enqueuing a write. Until they return, no mirror is refreshed.
  Activity foreignWrites;
  GuardState guard;

 private:
  size_t size_;
  uintptr_t hostAddress_;
  size_t mappings_ = 0;
  uint64_t writes_ = 0;
  std::shared_ptr<Memory> mirror_;
  std::map<ByteRange, std::shared_ptr<Memory>> mirrorViews_;
  RangeSet stale_;
  RangeSet computed_;
  std::vector<Use> uses_;
};

/// A buffer as the program names it: an allocation or a part of one.
struct Region {
  std::shared_ptr<Allocation> allocation;
  ByteRange range;

  explicit operator bool() const { return allocation != nullptr; }
  bool overlaps(const Region& other) const {
    return allocation && allocation == other.allocation && range.overlaps(other.range);
  }
};

/// An argument of one of the program's launches.
struct LaunchArgument {
  DeviceArgument value;
  /// For a buffer or an image.
  Region region;
  /// On CUDA a pointer may lead anywhere in its allocation. The region is then all of that, and
  /// this is its memory.
  std::shared_ptr<Memory> surrounding;
  /// It has no region, but is an address that the kernel may read.
  bool isUntracked = false;
  /// It is CUDA's mapped or managed memory. Its allocation is known for this launch alone, and the
  /// host may be using other parts of it.
  bool isSharedWithHost = false;

  DeviceArgument regionMemory() const { return surrounding ? surrounding : value; }
  /// How far `value` points into the region, modulo 2^64.
  size_t offsetInRegion() const;
};

}  // namespace twofold
