// The device memory that Twofold can mirror, by address: what it allocated for the program, and the
// variables of the program's modules.
#pragma once

#include <map>

#include "device/cuda/heap.h"
#include "runtime/memory/allocation.h"

namespace twofold::cuda {

struct MemoryEntry {
  std::shared_ptr<Allocation> allocation;
  std::shared_ptr<Memory> memory;
  CUcontext context = nullptr;
  CUdevice device = 0;
  /// The module or library of a variable. Null in the heap.
  const void* module = nullptr;

  CUdeviceptr address() const { return memory->address(); }
  Region whole() const { return {allocation, {0, allocation->size()}}; }
};

class AddressSpace {
 public:
  /// `note` is told if there can be no heap.
  AddressSpace(const Api& api, std::function<void(const std::string&)> note)
      : api_(&api), note_(std::move(note)) {}

  /// Null if the driver cannot reserve one.
  Heap* heap();
  bool isInHeap(CUdeviceptr address) const;

  /// Throws DriverError.
  CUdeviceptr allocate(CUcontext context, CUdevice device, size_t size);
  /// Does nothing for one that is known already.
  void addVariable(CUcontext context, CUdevice device, const void* module, ByteRange addresses);
  void forget(CUdeviceptr address) { entries_.erase(address); }
  void forgetIf(const std::function<bool(const MemoryEntry&)>& condition);

  /// The one that holds the byte, or null.
  const MemoryEntry* holding(CUdeviceptr address) const;
  /// The same for a kernel's pointer, which may also lie just outside its array.
  const MemoryEntry* pointedToBy(CUdeviceptr pointer) const;
  /// Whether kernels on the device can use the entry's memory.
  bool isInReach(const MemoryEntry& entry, CUdevice device);
  std::vector<Region> regionsIn(ByteRange addresses) const;
  const std::map<CUdeviceptr, MemoryEntry>& entries() const { return entries_; }

 private:
  const MemoryEntry* lastAtOrBelow(CUdeviceptr address) const;

  const Api* api_;
  std::function<void(const std::string&)> note_;
  bool triedHeap_ = false;
  std::optional<Heap> heap_;
  std::map<CUdeviceptr, MemoryEntry> entries_;
};

}  // namespace twofold::cuda
