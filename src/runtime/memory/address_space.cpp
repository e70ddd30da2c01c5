#include "runtime/memory/address_space.h"

#include <algorithm>
#include <utility>

#include "device/cuda/device.h"
#include "support/text.h"

namespace twofold::cuda {

Heap* AddressSpace::heap() {
  if (!std::exchange(triedHeap_, true)) {
    try {
      heap_.emplace(*api_);
    } catch (const DriverError& error) {
      note_(
          formatted("there are no addresses for mirrors ({}); is 'ulimit -v' set?", error.what()));
    }
  }
  return heap_ ? &*heap_ : nullptr;
}

bool AddressSpace::isInHeap(CUdeviceptr address) const {
  return heap_ && heap_->range().overlaps({address, 1});
}

CUdeviceptr AddressSpace::allocate(CUcontext context, CUdevice device, size_t size) {
  Heap::Piece piece = heap()->allocate(device, size);
  const auto allocation = std::make_shared<Allocation>(size);
  allocation->allocateMirror = std::move(piece.allocateMirror);
  // Unlike a variable, it is aligned for the kernel that sums it.
  allocation->guard.memory = [memory = piece.memory] { return memory; };
  entries_[piece.memory->address()] = {allocation, piece.memory, context, device};
  return piece.memory->address();
}

void AddressSpace::addVariable(CUcontext context, CUdevice device, const void* module,
                               ByteRange addresses) {
  if (addresses.size == 0 || entries_.contains(addresses.offset)) return;
  unsigned managed = 0;
  api_->cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, addresses.offset);
  if (managed != 0) return;
  entries_[addresses.offset] = {std::make_shared<Allocation>(addresses.size),
                                std::make_shared<CudaMemory>(addresses), context, device, module};
}

void AddressSpace::forgetIf(const std::function<bool(const MemoryEntry&)>& condition) {
  std::erase_if(entries_, [&](const auto& row) { return condition(row.second); });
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

std::vector<Region> AddressSpace::regionsIn(ByteRange addresses) const {
  std::vector<Region> regions;
  const MemoryEntry* first = holding(addresses.offset);
  for (auto row = entries_.lower_bound(first ? first->address() : addresses.offset);
       row != entries_.end() && row->first < addresses.end(); ++row) {
    const size_t begin = std::max<size_t>(addresses.offset, row->first) - row->first;
    const size_t end =
        std::min<size_t>(addresses.end() - row->first, row->second.allocation->size());
    regions.push_back({row->second.allocation, {begin, end - begin}});
  }
  return regions;
}

}  // namespace twofold::cuda
