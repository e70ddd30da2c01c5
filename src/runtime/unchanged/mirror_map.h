// Which of one device's memory has a mirror for the unchanged route, and which parts of that are
// stale. It moves the addresses in a launch's parameters, or says why they cannot be moved. The
// StateLock guards it, and none of its calls waits.
#pragma once

#include "record/recorder.h"
#include "runtime/memory/address_space.h"
#include "runtime/memory/mirrors.h"
#include "runtime/unchanged/halves.h"

namespace twofold::cuda {

using Ranges = std::vector<ByteRange>;

size_t bytesIn(std::span<const ByteRange> ranges);

class MirrorMap {
 public:
  MirrorMap(CudaDevice& device, AddressSpace& memory, const Mirrors& mirrors, Comparer& comparer,
            const Halves& halves, const Recorder& recorder,
            const std::multiset<uint64_t>& textures);

  /// Gives it a mirror, if it may have one and there is room. Says whether it has one now.
  bool add(const MemoryEntry& entry);
  /// Tries that for all that have none, if memory was given back since. Their mirrors are stale.
  void addMissing();
  bool hasRoomFor(size_t bytes) const;
  bool mayAddMissing() const { return isMissingSome_ && hasMoreRoom_; }
  void remove(const MemoryEntry& entry);
  /// For memory whose mirror is the same physical memory from now on.
  void noteSharedByReplicas(const MemoryEntry& entry);
  /// The size of the largest such allocation that the parameters point into.
  size_t sharedBytesOf(const Parameters& parameters) const;
  /// Drops the mirrors of the highest addresses, up to that size in all. None may be in use.
  void giveUp(size_t bytes);
  /// Changes whenever a command that was accepted before might not be any more.
  uint64_t version() const { return version_; }
  void noteChange();

  /// What has a copy of its own in the mirror.
  const RangeSet& copied() const { return copied_; }
  size_t copiedBytes() const { return copiedBytes_; }
  /// The parts of the ranges that have such a copy, which is not stale.
  Ranges comparableIn(std::span<const ByteRange> ranges) const;
  Ranges comparable() const { return comparableIn(copied_.parts()); }
  void markStale(std::span<const ByteRange> ranges);
  const RangeSet& stale() const { return stale_; }
  void noteRefreshed() { stale_ = {}; }
  bool canRead(const Box& box) const { return mirrored_.contains(box.span()); }
  bool canWrite(const Box& box) const { return copied_.contains(box.span()); }
  /// For a copy or a fill.
  bool canFollow(const Command& transfer) const;

  /// Fills in the shadow's parameters. Throws Unprotectable if the launch can have no shadow.
  void moveAddresses(KernelCommand& command) const;
  /// Whether a launch may find addresses where no comparison sees them, such as in host memory.
  bool mayReachAnything(const UnchangedKernel& kernel, const Parameters& parameters) const;
  /// The ranges of `memory` that the parameters point into, or just outside of.
  static Ranges reachOf(const Parameters& parameters, const RangeSet& memory);

 private:
  void noteMissing(const std::string& cause);
  void moveAddressesInGraph(KernelCommand& command) const;
  bool isMovable(uint64_t word) const;
  bool holdsPackedAddress(const Parameters& parameters) const;
  std::optional<Reason> hiddenAddressesIn(const UnchangedKernel& kernel,
                                          const Parameters& parameters) const;

  CudaDevice* device_;
  AddressSpace* memory_;
  const Mirrors* mirrors_;
  Comparer* comparer_;
  const Halves* halves_;
  const Recorder* recorder_;
  /// The live texture and surface objects. Their handles hide what they read and write.
  const std::multiset<uint64_t>* textures_;
  ByteRange heap_;
  bool readsPageableMemory_;
  RangeSet mirrored_;
  RangeSet copied_;
  size_t copiedBytes_ = 0;
  RangeSet stale_;
  uint64_t version_ = 0;
  bool isMissingSome_ = true;
  bool hasMoreRoom_ = true;
  bool hasWarned_ = false;
};

}  // namespace twofold::cuda
