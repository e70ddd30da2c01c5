#include "device/cuda/heap.h"

#include <algorithm>

#include "device/cuda/device.h"
#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

constexpr size_t kLargestInSlab = (size_t{1} << 20) - (size_t{8} << 10);
constexpr size_t kAlignment = 2 * Heap::kMargin;
// The driver packs allocations, so programs get away with reading a little outside theirs.
constexpr size_t kPadding = 4096;

// In each 4 GiB, only a window is used, whose addresses have no small number as their lower half.
constexpr size_t kWindowStride = size_t{1} << 32;
constexpr ByteRange kWindow{4 * Heap::kWideMargin, kWindowStride - 6 * Heap::kWideMargin};
// The upper half of the first is no round number, and no likely pair of 16-bit floats.
constexpr size_t kFirstWindow = 29;

size_t roundUp(size_t size, size_t step) { return divideRoundingUp(size, step) * step; }

CUmemAllocationProp memoryOn(CUdevice device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

bool has(const Api& api, CUdevice device, CUdevice_attribute feature) {
  int value = 0;
  api.cuDeviceGetAttribute(&value, feature, device);
  return value != 0;
}

}  // namespace

class Heap::Physical {
 public:
  Physical(const Api& api, CUmemGenericAllocationHandle created, size_t bytes)
      : handle(created), size(bytes), api_(&api) {}
  Physical(const Physical&) = delete;
  Physical& operator=(const Physical&) = delete;
  ~Physical() { api_->cuMemRelease(handle); }

  const CUmemGenericAllocationHandle handle;
  const size_t size;

 private:
  const Api* api_;
};

// Physical memory at some addresses, in parts that follow each other.
class Heap::Mapping {
 public:
  Mapping(const Api& api, CUdeviceptr start) : api_(&api), addresses_{start, 0} {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    CUdeviceptr address = addresses_.offset;
    for (const std::shared_ptr<Physical>& part : parts_)
      api_->cuMemUnmap(std::exchange(address, address + part->size), part->size);
  }

  void append(std::shared_ptr<Physical> part) {
    api_->check(api_->cuMemMap(addresses_.end(), part->size, 0, part->handle, 0), "cuMemMap");
    addresses_.size += part->size;
    parts_.push_back(std::move(part));
  }

  void grantAccess(CUdevice device,
                   CUmemAccess_flags kind = CU_MEM_ACCESS_FLAGS_PROT_READWRITE) const {
    const CUmemAccessDesc access{memoryOn(device).location, kind};
    api_->check(api_->cuMemSetAccess(addresses_.offset, addresses_.size, &access, 1),
                "cuMemSetAccess");
  }

 private:
  const Api* api_;
  ByteRange addresses_;
  std::vector<std::shared_ptr<Physical>> parts_;
};

struct Heap::Block : std::enable_shared_from_this<Block> {
  Block(Heap& owner, RangeSet& source, CUdevice onDevice, ByteRange taken)
      : heap(&owner), takenFrom(&source), device(onDevice), addresses(taken) {
    heap->blocks_[addresses.offset] = this;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    heap->blocks_.erase(addresses.offset);
    takenFrom->add(addresses);
  }

  Heap* heap;
  RangeSet* takenFrom;
  CUdevice device;
  ByteRange addresses;
  /// Where its own memory lies. Around that, if there is room, lies the device's padding.
  ByteRange body;
  bool isSlab = false;
  std::shared_ptr<Physical> memory;
  std::shared_ptr<Mapping> original;
  std::weak_ptr<Mapping> mirror;
  RangeSet unused;
};

// Left to itself, the driver chooses addresses that pairs of small numbers would pass for.
void Heap::reserveRange() {
  constexpr size_t kProgramsBytes = size_t{1} << 42;
  constexpr size_t kOtherBytes = size_t{1} << 40;
  CUdeviceptr base = 0;
  for (const CUdeviceptr wanted : {0x6680'0000'0000ULL, 0x4a80'0000'0000ULL}) {
    if (use_ != Use::Program ||
        api_->cuMemAddressReserve(&base, 2 * kProgramsBytes, 0, wanted, 0) != CUDA_SUCCESS)
      break;
    range_ = {base, kProgramsBytes};
    if (base == wanted) return;
    api_->cuMemAddressFree(base, 2 * kProgramsBytes);
  }
  api_->check(api_->cuMemAddressReserve(&base, 2 * kOtherBytes, 0, 0, 0), "cuMemAddressReserve");
  range_ = {base, kOtherBytes};
}

Heap::Heap(const Api& api, Use use) : api_(&api), use_(use) {
  reserveRange();
  const size_t quarter = range_.size / 4;
  const size_t start = roundUp(range_.offset, kWindowStride);
  for (size_t at = kFirstWindow * kWindowStride; at < quarter; at += kWindowStride)
    freeWindows_.add({start + at + kWindow.offset, kWindow.size});
  const size_t stretches = start + quarter + kFirstWindow * kWindowStride + kWindow.offset;
  freeStretches_.add({stretches, quarter});
  unreserved_.add({stretches + quarter, range_.end() - stretches - quarter});
}

size_t Heap::granuleOf(CUdevice device) const {
  const CUmemAllocationProp properties = memoryOn(device);
  size_t granule = 0;
  api_->check(
      api_->cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "cuMemGetAllocationGranularity");
  return granule;
}

std::shared_ptr<Heap::Physical> Heap::createPhysical(CUdevice device, size_t size,
                                                     bool isOriginal) const {
  const CUmemAllocationProp plain = memoryOn(device);
  CUmemGenericAllocationHandle handle = 0;
  CUresult status = CUDA_ERROR_NOT_SUPPORTED;
  if (isOriginal && use_ == Use::Program) {
    // The driver's own allocations can be given to other processes and to network cards.
    CUmemAllocationProp open = plain;
    if (has(*api_, device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
      open.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    open.allocFlags.gpuDirectRDMACapable =
        has(*api_, device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
    status = api_->cuMemCreate(&handle, size, &open, 0);
  }
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_OUT_OF_MEMORY)
    status = api_->cuMemCreate(&handle, size, &plain, 0);
  api_->check(status, "cuMemCreate");
  return std::make_shared<Physical>(*api_, handle, size);
}

std::shared_ptr<Heap::Mapping> Heap::map(const Block& block, size_t distance,
                                         std::shared_ptr<Physical> memory) {
  const auto mapping = std::make_shared<Mapping>(*api_, block.addresses.offset + distance);
  std::shared_ptr<Physical> padding;
  if (const size_t bytes = block.body.offset - block.addresses.offset; bytes != 0) {
    padding = paddings_[block.device].lock();
    if (!padding) paddings_[block.device] = padding = createPhysical(block.device, bytes, false);
    mapping->append(padding);
  }
  mapping->append(std::move(memory));
  if (padding) mapping->append(padding);
  return mapping;
}

void Heap::grantAccess(const Block& block) const {
  block.original->grantAccess(block.device);
  if (const auto peers = peers_.find(block.device); peers != peers_.end()) {
    for (const CUdevice peer : peers->second) block.original->grantAccess(peer);
  }
}

// A block takes no more memory than the driver's allocator would. Where that leaves no room for
// padding, one granule, which all such blocks share, is mapped on both sides of it.
std::shared_ptr<Heap::Block> Heap::createBlock(CUdevice device, size_t size) {
  const size_t granule = granuleOf(device);
  const size_t body = roundUp(size, granule);
  const bool holdsPadding = body - size >= 2 * (kPadding + kAlignment);
  const size_t outside = holdsPadding ? 0 : granule;
  const size_t total = body + 2 * outside;
  RangeSet& source = total <= kWindow.size ? freeWindows_ : freeStretches_;
  const std::optional<size_t> address = source.take(total);
  if (!address) throw DriverError("the heap has no addresses left");
  const auto block = std::make_shared<Block>(*this, source, device, ByteRange{*address, total});
  block->body = {*address + outside, body};
  block->memory = createPhysical(device, body, true);
  block->original = map(*block, 0, block->memory);
  block->unused.add(holdsPadding ? ByteRange{*address + kPadding, body - 2 * kPadding}
                                 : ByteRange{block->body.offset, body + kAlignment});
  grantAccess(*block);
  return block;
}

Heap::Piece Heap::allocate(CUdevice device, size_t size) {
  if (size > range_.size) throw DriverError("the heap has no addresses left");
  const size_t spaced = roundUp(size + 2 * kMargin, kAlignment);
  std::vector<std::weak_ptr<Block>>& slabs = slabs_[device];
  std::shared_ptr<Block> block;
  std::optional<size_t> address;
  if (spaced <= kLargestInSlab) {
    std::erase_if(slabs, [](const auto& slab) { return slab.expired(); });
    for (auto slab = slabs.rbegin(); slab != slabs.rend() && !address; ++slab) {
      block = slab->lock();
      address = block->unused.take(spaced);
    }
  }
  if (!address) {
    block = createBlock(device, size);
    address = block->unused.take(spaced);
    block->isSlab = spaced <= kLargestInSlab;
    if (block->isSlab) slabs.push_back(block);
  }
  const ByteRange taken{address.value_or(0), spaced};
  const std::shared_ptr<void> owner(nullptr, [block, taken](void*) { block->unused.add(taken); });
  return {std::make_shared<CudaMemory>(taken, owner),
          [this, block, taken] { return mirrorOf(block, taken); }};
}

std::shared_ptr<Memory> Heap::mirrorOf(const std::shared_ptr<Block>& block, ByteRange piece) {
  std::shared_ptr<Mapping> mapping = block->mirror.lock();
  if (!mapping) {
    mapping = map(*block, range_.size, createPhysical(block->device, block->body.size, false));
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
  for (const auto& [address, block] : blocks_) {
    if (block->device == owner) grantAccess(*block);
  }
}

std::optional<CUdeviceptr> Heap::reserve(size_t size, size_t alignment, CUdeviceptr wanted) {
  // A coarser alignment than any granule's.
  const size_t step = std::max(alignment, kWideMargin);
  // With room behind it, where the program may want to extend it.
  const auto fits = [&](const ByteRange& part) {
    return part.size > size && part.size - size > 2 * step + kWindowStride;
  };
  if (wanted == 0) {
    const std::vector<ByteRange> parts = unreserved_.parts();
    const auto part = std::ranges::find_if(parts, fits);
    if (part == parts.end()) return std::nullopt;
    wanted = roundUp(roundUp(part->offset, kWindowStride) + kWindow.offset, step);
  }
  if (!unreserved_.contains({wanted, size})) return std::nullopt;
  unreserved_.remove({wanted, size});
  reserved_.add({wanted, size});
  return wanted;
}

bool Heap::release(ByteRange addresses) {
  if (!isReserved(addresses)) return false;
  reserved_.remove(addresses);
  unreserved_.add(addresses);
  return true;
}

std::shared_ptr<Memory> Heap::mirrorOfMapping(CUdevice device, ByteRange addresses) const {
  addresses.offset += range_.size;
  const auto mapping = std::make_shared<Mapping>(*api_, addresses.offset);
  mapping->append(createPhysical(device, addresses.size, false));
  mapping->grantAccess(device);
  return std::make_shared<CudaMemory>(addresses, mapping);
}

Heap::Block& Heap::blockAround(CUdeviceptr address) const {
  return *std::prev(blocks_.upper_bound(address))->second;
}

Heap::Exported Heap::exportAround(CUdeviceptr address) const {
  const Block& block = blockAround(address);
  int descriptor = -1;
  api_->check(api_->cuMemExportToShareableHandle(&descriptor, block.memory->handle,
                                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
              "cuMemExportToShareableHandle");
  return {FileDescriptor(descriptor), block.body};
}

bool Heap::isAlone(CUdeviceptr address) const { return !blockAround(address).isSlab; }

std::shared_ptr<Memory> Heap::mirrorAsItself(CUdeviceptr address) {
  Block& block = blockAround(address);
  const std::shared_ptr<Mapping> mapping = map(block, range_.size, block.memory);
  mapping->grantAccess(block.device, CU_MEM_ACCESS_FLAGS_PROT_READ);
  block.original->grantAccess(block.device, CU_MEM_ACCESS_FLAGS_PROT_READ);
  block.mirror = mapping;
  return mirrorOf(block.shared_from_this(), {address, block.body.end() - address});
}

}  // namespace twofold::cuda
