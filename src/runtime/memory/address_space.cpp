#include "runtime/memory/address_space.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/cuda/device.h"
#include "support/text.h"

namespace twofold::cuda {

std::optional<Reason> MemoryEntry::whyNotForRewritten() const {
  if (sharing == Sharing::WithOthers) return sharedMemoryReason();
  if (!isMapping && sharing == Sharing::None) return std::nullopt;
  return Reason{
      ReasonCode::UnsupportedMemory,
      "it uses memory that the program has mapped itself, or shares between the replicas"};
}

Heap* AddressSpace::heap() {
  if (!std::exchange(triedHeap_, true)) {
    try {
      heap_.emplace(*api_, Heap::Use::Program);
    } catch (const DriverError& error) {
      note_(
          formatted("there are no addresses for mirrors ({}); is 'ulimit -v' set?", error.what()));
    }
  }
  return heap_ ? &*heap_ : nullptr;
}

const MemoryEntry& AddressSpace::allocate(CUcontext context, CUdevice device, size_t size) {
  Heap::Piece piece = heap()->allocate(device, size);
  const auto allocation = std::make_shared<Allocation>(size);
  allocation->allocateMirror = std::move(piece.allocateMirror);
  noteReachable({piece.memory->address(), size});
  // Unlike a variable, it is aligned for the kernel that sums it.
  allocation->guard.memory = [memory = piece.memory] { return memory; };
  return entries_[piece.memory->address()] = {allocation, piece.memory, context, device};
}

const MemoryEntry& AddressSpace::addMapping(CUdevice device, ByteRange addresses,
                                            MemoryEntry::Sharing sharing) {
  const auto allocation = std::make_shared<Allocation>(addresses.size);
  allocation->allocateMirror = [=, heap = heap()] {
    return heap->mirrorOfMapping(device, addresses);
  };
  noteReachable(addresses);
  hasUnusualEntries_ = true;
  hasLeadsOutOfMirror_ |= sharing == MemoryEntry::Sharing::WithOthers;
  return entries_[addresses.offset] = {.allocation = allocation,
                                       .memory = std::make_shared<CudaMemory>(addresses),
                                       .device = device,
                                       .isMapping = true,
                                       .sharing = sharing};
}

void AddressSpace::addVariable(CUcontext context, CUdevice device, const void* module,
                               ByteRange addresses) {
  if (addresses.size == 0 || entries_.contains(addresses.offset)) return;
  noteOutside(addresses);
  unsigned managed = 0;
  api_->cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, addresses.offset);
  if (managed != 0) return;
  entries_[addresses.offset] = {std::make_shared<Allocation>(addresses.size),
                                std::make_shared<CudaMemory>(addresses), context, device, module};
}

void AddressSpace::forgetIf(const std::function<bool(const MemoryEntry&)>& condition) {
  std::erase_if(entries_, [&](const auto& row) { return condition(row.second); });
}

void AddressSpace::setSharing(CUdeviceptr address, MemoryEntry::Sharing sharing) {
  MemoryEntry& entry = entries_.at(address);
  entry.sharing = sharing;
  hasUnusualEntries_ = true;
  // It loses its mirror, and any table may point to it.
  hasLeadsOutOfMirror_ |= sharing == MemoryEntry::Sharing::WithOthers;
  entry.allocation->guard = {};
}

bool AddressSpace::noteWrite(CUdeviceptr address, std::span<const std::byte> bytes) {
  const MemoryEntry* found = holding(address);
  if (!found) return false;
  MemoryEntry& entry = entries_.at(found->address());
  entry.wasWritten = true;
  bool leadsToHeap = false;
  bool leadsOutside = false;
  uint64_t word = 0;
  for (size_t at = -address % sizeof word; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, &bytes[at], sizeof word);
    leadsToHeap |= isInHeap(word) && pointedToBy(word);
    leadsOutside |= mayBeOutside(word) && (holding(word) || whyNoMirrorAt(word));
  }
  noteLeads(entry, leadsToHeap, leadsOutside);
  return leadsToHeap;
}

bool AddressSpace::noteCopy(CUdeviceptr from, CUdeviceptr to) {
  const MemoryEntry* source = holding(from);
  const MemoryEntry* target = holding(to);
  if (!source || !target) return false;
  noteLeads(entries_.at(target->address()), source->leadsIntoHeap, source->leadsOutOfMirror);
  return source->leadsIntoHeap;
}

void AddressSpace::noteLeads(MemoryEntry& entry, bool intoHeap, bool outside) {
  if (intoHeap && !std::exchange(entry.leadsIntoHeap, true)) ++leadsNoted_;
  // Both replicas read the one copy of a variable.
  if (!outside && !(intoHeap && entry.module)) return;
  if (!std::exchange(entry.leadsOutOfMirror, true)) ++leadsNoted_;
  hasLeadsOutOfMirror_ = true;
}

void AddressSpace::noteOutside(ByteRange addresses) {
  const ByteRange before = outside_.isEmpty() ? addresses : outsideBounds_;
  const size_t begin = std::min(before.offset, addresses.offset);
  outsideBounds_ = {begin, std::max(before.end(), addresses.end()) - begin};
  outside_.add(addresses);
  noteReachable(addresses);
}

// Small allocations run together, which keeps the set short.
void AddressSpace::noteReachable(ByteRange addresses) {
  constexpr size_t kStep = size_t{2} << 20;
  const size_t begin = addresses.offset / kStep * kStep;
  reachable_.add({begin, (addresses.end() / kStep + 1) * kStep - begin});
}

std::optional<Reason> AddressSpace::whyNoMirrorAt(CUdeviceptr address) const {
  unsigned type = 0;
  if (api_->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS)
    return std::nullopt;
  unsigned managed = 0;
  api_->cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  const char* kind = type == CU_MEMORYTYPE_HOST
                         ? "mapped host memory"
                         : "memory that is imported, or belongs to a graph or a special pool";
  return Reason{ReasonCode::UnsupportedMemory,
                formatted("it uses {}; only memory from cudaMalloc and its like has a mirror",
                          managed != 0 ? "managed memory" : kind)};
}

const MemoryEntry* AddressSpace::lastAtOrBelow(CUdeviceptr address) const {
  const auto above = entries_.upper_bound(address);
  return above == entries_.begin() ? nullptr : &std::prev(above)->second;
}

const MemoryEntry* AddressSpace::holding(CUdeviceptr address) const {
  const MemoryEntry* entry = lastAtOrBelow(address);
  return entry && address - entry->address() < entry->allocation->size() ? entry : nullptr;
}

const MemoryEntry* AddressSpace::pointedToBy(CUdeviceptr pointer) const {
  // Variables have no margins.
  if (!isInHeap(pointer)) return holding(pointer);
  const CUdeviceptr shifted = pointer + Heap::kMargin;
  const MemoryEntry* entry = lastAtOrBelow(shifted);
  const bool near =
      entry && shifted - entry->address() < entry->allocation->size() + 2 * Heap::kMargin;
  return near ? entry : nullptr;
}

bool AddressSpace::isInReach(const MemoryEntry& entry, CUdevice device) {
  return entry.device == device || (heap_ && heap_->allowsAccess(entry.device, device));
}

std::vector<const MemoryEntry*> AddressSpace::entriesIn(ByteRange addresses) const {
  std::vector<const MemoryEntry*> found;
  const MemoryEntry* first = holding(addresses.offset);
  for (auto row = entries_.lower_bound(first ? first->address() : addresses.offset);
       row != entries_.end() && row->first < addresses.end(); ++row) {
    found.push_back(&row->second);
  }
  return found;
}

std::vector<Region> AddressSpace::regionsIn(ByteRange addresses) const {
  std::vector<Region> regions;
  for (const MemoryEntry* entry : entriesIn(addresses)) {
    const ByteRange all = entry->addresses();
    const size_t begin = std::max(addresses.offset, all.offset);
    const size_t end = std::min(addresses.end(), all.end());
    regions.push_back({entry->allocation, {begin - all.offset, end - begin}});
  }
  return regions;
}

Reason sharedMemoryReason() {
  return {ReasonCode::UnsupportedMemory,
          "it uses memory that is shared with another process or device, which has no mirror"};
}

}  // namespace twofold::cuda
