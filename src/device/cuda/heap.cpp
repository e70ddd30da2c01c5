#include "device/cuda/heap.h"

#include "device/cuda/device.h"
#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

constexpr size_t kHeapBytes = size_t{1} << 40;
constexpr size_t kLargestInSlab = size_t{512} << 10;
constexpr size_t kAlignment = 2 * Heap::kMargin;
// The driver packs allocations, so programs get away with reading a little outside theirs.
constexpr size_t kPadding = 4096;

size_t roundUp(size_t size, size_t step) { return divideRoundingUp(size, step) * step; }

CUmemAllocationProp memoryOn(CUdevice device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

}  // namespace

// Physical memory at some addresses.
class Heap::Mapping {
 public:
  Mapping(const Api& api, CUdevice device, ByteRange addresses)
      : api_(&api), addresses_(addresses) {
    const CUmemAllocationProp properties = memoryOn(device);
    CUmemGenericAllocationHandle memory = 0;
    api.check(api.cuMemCreate(&memory, addresses.size, &properties, 0), "cuMemCreate");
    const CUresult status = api.cuMemMap(addresses.offset, addresses.size, 0, memory, 0);
    api.cuMemRelease(memory);  // The mapping keeps it.
    api.check(status, "cuMemMap");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { api_->cuMemUnmap(addresses_.offset, addresses_.size); }

  void grantAccess(CUdevice device) const {
    const CUmemAccessDesc access{memoryOn(device).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    api_->check(api_->cuMemSetAccess(addresses_.offset, addresses_.size, &access, 1),
                "cuMemSetAccess");
  }

 private:
  const Api* api_;
  ByteRange addresses_;
};

struct Heap::Block {
  Block(Heap& owner, CUdevice onDevice, ByteRange taken)
      : heap(&owner), device(onDevice), addresses(taken) {
    heap->blocks_.insert(this);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    heap->blocks_.erase(this);
    heap->freeAddresses_.add(addresses);
  }

  Heap* heap;
  CUdevice device;
  ByteRange addresses;
  std::unique_ptr<Mapping> original;
  std::weak_ptr<Mapping> mirror;
  RangeSet unused;
};

Heap::Heap(const Api& api) : api_(&api) {
  CUdeviceptr base = 0;
  api.check(api.cuMemAddressReserve(&base, 2 * kHeapBytes, 0, 0, 0), "cuMemAddressReserve");
  range_ = {base, kHeapBytes};
  freeAddresses_.add(range_);
}

size_t Heap::granuleOf(CUdevice device) const {
  const CUmemAllocationProp properties = memoryOn(device);
  size_t granule = 0;
  api_->check(
      api_->cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "cuMemGetAllocationGranularity");
  return granule;
}

void Heap::grantAccess(const Block& block) const {
  block.original->grantAccess(block.device);
  if (const auto peers = peers_.find(block.device); peers != peers_.end()) {
    for (const CUdevice peer : peers->second) block.original->grantAccess(peer);
  }
}

std::shared_ptr<Heap::Block> Heap::createBlock(CUdevice device, size_t size) {
  size = roundUp(size + 2 * kPadding, granuleOf(device));
  const std::optional<size_t> address = freeAddresses_.take(size);
  if (!address) throw DriverError("the heap has no addresses left");
  const auto block = std::make_shared<Block>(*this, device, ByteRange{*address, size});
  block->original = std::make_unique<Mapping>(*api_, device, block->addresses);
  block->unused.add({*address + kPadding, size - 2 * kPadding});
  grantAccess(*block);
  return block;
}

Heap::Piece Heap::allocate(CUdevice device, size_t size) {
  if (size > kHeapBytes) throw DriverError("the heap has no addresses left");
  size = roundUp(size + 2 * kMargin, kAlignment);
  std::vector<std::weak_ptr<Block>>& slabs = slabs_[device];
  std::shared_ptr<Block> block;
  std::optional<size_t> address;
  if (size <= kLargestInSlab) {
    std::erase_if(slabs, [](const auto& slab) { return slab.expired(); });
    for (auto slab = slabs.rbegin(); slab != slabs.rend() && !address; ++slab) {
      block = slab->lock();
      address = block->unused.take(size);
    }
  }
  if (!address) {
    block = createBlock(device, size);
    address = block->unused.take(size);
    if (size <= kLargestInSlab) slabs.push_back(block);
  }
  const ByteRange taken{address.value_or(0), size};
  const std::shared_ptr<void> owner(nullptr, [block, taken](void*) { block->unused.add(taken); });
  return {std::make_shared<CudaMemory>(taken, owner),
          [this, block, taken] { return mirrorOf(block, taken); }};
}

std::shared_ptr<Memory> Heap::mirrorOf(const std::shared_ptr<Block>& block, ByteRange piece) {
  std::shared_ptr<Mapping> mapping = block->mirror.lock();
  if (!mapping) {
    const ByteRange addresses{block->addresses.offset + range_.size, block->addresses.size};
    mapping = std::make_shared<Mapping>(*api_, block->device, addresses);
    mapping->grantAccess(block->device);
    block->mirror = mapping;
  }
  // The block too, so that its addresses are not given out while their mirror is mapped.
  return std::make_shared<CudaMemory>(
      ByteRange{piece.offset + range_.size, piece.size},
      std::make_shared<std::pair<std::shared_ptr<Block>, std::shared_ptr<Mapping>>>(block,
                                                                                    mapping));
}

void Heap::allowPeerAccess(CUdevice owner, CUdevice peer) {
  if (!peers_[owner].insert(peer).second) return;
  for (const Block* block : blocks_) {
    if (block->device == owner) grantAccess(*block);
  }
}

}  // namespace twofold::cuda
