// The program's device memory, by address: what Twofold allocated for it, what it mapped itself,
// and the variables of its modules. Of all other memory that kernels can reach, it knows only where
// it may lie.
#pragma once

#include <map>

#include "device/cuda/heap.h"
#include "record/reason.h"
#include "runtime/memory/allocation.h"

namespace twofold::cuda {

struct MemoryEntry {
  enum class Sharing : uint8_t {
    None,
    /// Another process or device may change it unseen, so it has no mirror.
    WithOthers,
    /// Nothing may write it, and its mirror is the same physical memory.
    BetweenReplicas,
  };

  std::shared_ptr<Allocation> allocation;
  std::shared_ptr<Memory> memory;
  /// Null for memory that outlives contexts.
  CUcontext context = nullptr;
  CUdevice device = 0;
  /// The module or library of a variable. Null in the heap.
  const void* module = nullptr;
  /// The program mapped it, so an array may go on in the next entry.
  bool isMapping = false;
  Sharing sharing = Sharing::None;
  /// By a copy or a fill.
  bool wasWritten = false;
  /// It was given addresses that the shadow of an unchanged kernel would follow out of the mirror.
  bool leadsOutOfMirror = false;
  /// It was given addresses in the heap, behind which there may be such an entry.
  bool leadsIntoHeap = false;

  CUdeviceptr address() const { return memory->address(); }
  ByteRange addresses() const { return {address(), allocation->size()}; }
  /// Why only the unchanged route can protect a launch that gets it, if any can.
  std::optional<Reason> whyNotForRewritten() const;
  Region whole() const { return {allocation, {0, allocation->size()}}; }
};

class AddressSpace {
 public:
  /// `note` is told if there can be no heap.
  AddressSpace(const Api& api, std::function<void(const std::string&)> note)
      : api_(&api), note_(std::move(note)) {}

  /// Null if the driver cannot reserve one.
  Heap* heap();
  ByteRange heapRange() const { return heap_ ? heap_->range() : ByteRange{}; }
  bool isInHeap(CUdeviceptr address) const { return heapRange().overlaps({address, 1}); }

  /// Throws DriverError.
  const MemoryEntry& allocate(CUcontext context, CUdevice device, size_t size);
  /// At addresses that the heap has reserved.
  const MemoryEntry& addMapping(CUdevice device, ByteRange addresses, MemoryEntry::Sharing sharing);
  /// Does nothing for one that is known already.
  void addVariable(CUcontext context, CUdevice device, const void* module, ByteRange addresses);
  void forget(CUdeviceptr address) { entries_.erase(address); }
  void forgetIf(const std::function<bool(const MemoryEntry&)>& condition);
  void setSharing(CUdeviceptr address, MemoryEntry::Sharing sharing);
  /// For a copy or a fill. `bytes` is what it wrote, as far as that is known.
  /// Says whether it holds any in the heap.
  bool noteWrite(CUdeviceptr address, std::span<const std::byte> bytes);
  /// The target of a copy may lead wherever its source does. Says whether that is in the heap.
  bool noteCopy(CUdeviceptr from, CUdeviceptr to);

  /// For memory outside the heap that kernels can reach, such as the host's pinned memory.
  void noteOutside(ByteRange addresses);
  /// False for a number that is no such address. Quick, and true also for memory that is gone.
  bool mayBeOutside(uint64_t word) const {
    return word - outsideBounds_.offset < outsideBounds_.size && outside_.partNear(word);
  }
  /// Coarsely, all that kernels can reach or once could.
  const RangeSet& reachable() const { return reachable_; }
  /// Why a launch with this address, which no entry holds, is not protected. Nothing if the driver
  /// knows no memory there.
  std::optional<Reason> whyNoMirrorAt(CUdeviceptr address) const;

  /// The one that holds the byte, or null.
  const MemoryEntry* holding(CUdeviceptr address) const;
  /// The same for a kernel's pointer, which may also lie just outside its array.
  const MemoryEntry* pointedToBy(CUdeviceptr pointer) const;
  /// Whether kernels on the device can use the entry's memory.
  bool isInReach(const MemoryEntry& entry, CUdevice device);
  std::vector<Region> regionsIn(ByteRange addresses) const;
  std::vector<const MemoryEntry*> entriesIn(ByteRange addresses) const;
  const std::map<CUdeviceptr, MemoryEntry>& entries() const { return entries_; }
  // Whether any entry ever was so.
  /// One that is not for rewritten kernels.
  bool hasUnusualEntries() const { return hasUnusualEntries_; }
  bool hasLeadsOutOfMirror() const { return hasLeadsOutOfMirror_; }
  /// It grows whenever an entry comes to lead anywhere.
  uint64_t leadsNoted() const { return leadsNoted_; }

 private:
  const MemoryEntry* lastAtOrBelow(CUdeviceptr address) const;
  void noteReachable(ByteRange addresses);
  void noteLeads(MemoryEntry& entry, bool intoHeap, bool outside);

  const Api* api_;
  std::function<void(const std::string&)> note_;
  bool triedHeap_ = false;
  std::optional<Heap> heap_;
  std::map<CUdeviceptr, MemoryEntry> entries_;
  RangeSet outside_;
  RangeSet reachable_;
  ByteRange outsideBounds_;
  bool hasUnusualEntries_ = false;
  bool hasLeadsOutOfMirror_ = false;
  uint64_t leadsNoted_ = 0;
};

/// Why a launch that reaches memory which is shared with others is not protected.
Reason sharedMemoryReason();

}  // namespace twofold::cuda
