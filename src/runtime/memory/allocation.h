// What Twofold knows about one of the program's allocations: its mirror, which parts of that are
// stale, and who is using it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "device/device.h"
#include "support/range_set.h"

namespace twofold {

class Stream;

/// What Options::guardAll knows about an allocation.
struct Baselines {
  /// All of the allocation. Empty if it cannot be guarded.
  std::function<std::shared_ptr<Memory>()> memory;
  /// One for each block, unless that may have been written since. Empty before the first.
  std::vector<std::optional<uint64_t>> sums;
  /// A launch has read it since it was last verified.
  bool wasRead = false;
  /// The last launch that had it as an argument, in words.
  std::string lastUse;
};

class Allocation {
 public:
  /// A stream that has work on this allocation. Epochs are 0 where there is none.
  struct User {
    std::weak_ptr<Stream> stream;
    uint64_t lastLaunch = 0;
    uint64_t lastWritingLaunch = 0;
    /// A write by something other than a protected launch may still be in its queue.
    bool hasForeignWrite = false;
    /// A write that nobody has waited for may be; unlike the above, this is never taken back.
    bool mayHaveWritten = false;
  };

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

  /// Set where the mirror cannot be just any memory. Throws DriverError.
  std::function<std::shared_ptr<Memory>()> allocateMirror;
  /// What the last launch that was given a checkpoint found here, and in the mirror.
  std::array<std::shared_ptr<Memory>, 2> checkpoints;
  Baselines baselines;

  User& userFor(const std::shared_ptr<Stream>& stream);
  std::vector<User>& users() { return users_; }

 private:
  size_t size_;
  uintptr_t hostAddress_;
  size_t mappings_ = 0;
  std::shared_ptr<Memory> mirror_;
  std::map<ByteRange, std::shared_ptr<Memory>> mirrorViews_;
  RangeSet stale_;
  std::vector<User> users_;
};

/// A buffer as the program names it: an allocation or a part of one.
struct Region {
  std::shared_ptr<Allocation> allocation;
  ByteRange range;

  explicit operator bool() const { return allocation != nullptr; }
};

/// An argument of one of the program's launches.
struct LaunchArgument {
  DeviceArgument value;
  /// For a buffer or an image.
  Region region;
  /// On CUDA a pointer may lead anywhere in its allocation. The region is then all of that, and
  /// this is its memory.
  std::shared_ptr<Memory> surrounding;

  DeviceArgument regionMemory() const { return surrounding ? surrounding : value; }
  /// How far `value` points into the region, modulo 2^64.
  size_t offsetInRegion() const;
};

}  // namespace twofold
