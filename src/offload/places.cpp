#include "offload/places.h"

#include <twofold/offload/memory.h>

#include "offload/gpu.h"
#include "runtime/memory/checksum.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace twofold::offload {
namespace detail {
namespace {

constexpr size_t kMinAlignment = 16;
constexpr size_t kLargestInSlab = size_t{16} << 10;
constexpr size_t kFirstSlab = size_t{64} << 10;
constexpr size_t kLargestSlab = size_t{16} << 20;

class AddressBook {
 public:
  void add(const std::shared_ptr<Place>& place) {
    const std::scoped_lock lock(mutex_);
    mapFor(place->ownership != nullptr)[place->addresses.offset] = place;
  }

  void remove(uint64_t address, bool isCoarse) {
    std::unique_lock lock(mutex_);
    // Freeing it may wait for the GPU.
    const auto removed = mapFor(isCoarse).extract(address);
    lock.unlock();
  }

  std::shared_ptr<Place> find(uint64_t address) {
    const std::scoped_lock lock(mutex_);
    for (const Places* places : {&coarse_, &fine_}) {
      const auto after = places->upper_bound(address);
      if (after == places->begin()) continue;
      const std::shared_ptr<Place>& place = std::prev(after)->second;
      if (address < place->addresses.end()) return place;
    }
    return nullptr;
  }

  std::vector<std::shared_ptr<Place>> onGpu() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<Place>> places;
    for (const auto& [address, place] : coarse_) {
      if (place->ownership->agent.isGpu() && place->ownership->isOnDevice) places.push_back(place);
    }
    return places;
  }

 private:
  using Places = std::map<uint64_t, std::shared_ptr<Place>>;

  Places& mapFor(bool isCoarse) { return isCoarse ? coarse_ : fine_; }

  std::mutex mutex_;
  Places coarse_, fine_;
};

// Neither is destroyed, since containers may outlive main.
AddressBook& book() {
  static auto* const instance = new AddressBook;
  return *instance;
}

Pool& orFine(Pool* pool) {
  static auto* const fine = new Pool(std::nullopt);
  return pool ? *pool : *fine;
}

struct Slot {
  size_t bytes;
  /// The smallest share blocks only with their like, so that every hole fits.
  size_t sizeClass;
};

// With room for a pointer to the end, which must not be taken for the next allocation's start.
Slot slotFor(size_t bytes, size_t alignment) {
  alignment = bytes >= kMaxAlignment ? kMaxAlignment : std::max(alignment, kMinAlignment);
  bytes = divideRoundingUp(bytes + 1, alignment) * alignment;
  return {bytes, std::min(bytes, kMaxAlignment)};
}

std::shared_ptr<Place> allocateOnHost(size_t bytes) {
  static constexpr std::align_val_t kAlignment{kMaxAlignment};
  const std::shared_ptr<void> pages(::operator new(bytes, kAlignment),
                                    [](void* start) { ::operator delete(start, kAlignment); });
  return std::make_shared<Place>(Place{{reinterpret_cast<uint64_t>(pages.get()), bytes}, pages});
}

}  // namespace

std::string Place::whyOutOfReach(Agent agent) const {
  if (!ownership) return "";
  if (ownership->agent == agent) {
    return ownership->isOnDevice ? ""
                                 : "coarse-grained memory that the host has; call handToDevice";
  }
  if (agent.isGpu()) return "coarse-grained memory of the CPU";
  return ownership->isOnDevice ? "coarse-grained memory that the GPU has; call handToHost" : "";
}

std::shared_ptr<Place> placeOf(uint64_t address) { return book().find(address); }

std::shared_ptr<Place> placeOf(const void* start, size_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(start);
  std::shared_ptr<Place> place = placeOf(address);
  if (!start || (place && bytes >= place->addresses.end() - address))
    throw UsageError(formatted("there is no allocation with {} bytes at {:#x}", bytes, address));
  return place;
}

std::vector<std::shared_ptr<Place>> placesOnGpu() { return book().onGpu(); }

Pool::Pool(std::optional<Agent> agent)
    : ownership_(agent ? std::make_shared<Ownership>(*agent) : nullptr) {}

Pool::~Pool() {
  for (const auto& [address, block] : blocks_) book().remove(address, true);
}

uint64_t Pool::addBlock(size_t bytes) {
  Gpu* gpu = !ownership_ || ownership_->agent.isGpu() ? theGpu() : nullptr;
  const std::shared_ptr<Place> block = !gpu         ? allocateOnHost(bytes)
                                       : ownership_ ? gpu->allocateCoarse(bytes)
                                                    : gpu->allocateFine(bytes);
  block->ownership = ownership_;
  if (ownership_) book().add(block);
  blocks_[block->addresses.offset] = block;
  return block->addresses.offset;
}

void* Pool::allocate(size_t bytes, size_t alignment) {
  const Slot slot = slotFor(bytes, alignment);
  const std::scoped_lock lock(mutex_);
  if (ownership_ && ownership_->isOnDevice)
    throw UsageError("coarse-grained memory cannot grow while the device has it; call handToHost");
  std::optional<uint64_t> address;
  if (slot.bytes > kLargestInSlab) address = addBlock(slot.bytes);
  Slabs& slabs = slabs_[slot.sizeClass];
  while (!address && !(address = slabs.unused.take(slot.bytes))) {
    slabs.nextBytes = std::clamp(2 * slabs.nextBytes, kFirstSlab, kLargestSlab);
    // The gap keeps the free parts of neighbouring blocks apart.
    slabs.unused.add({addBlock(slabs.nextBytes), slabs.nextBytes - kMaxAlignment});
  }
  if (!ownership_) {
    const std::shared_ptr<Place>& block = std::prev(blocks_.upper_bound(*address))->second;
    book().add(std::make_shared<Place>(Place{{*address, slot.bytes}, block}));
  }
  return bytesAt(*address);
}

void Pool::deallocate(void* address, size_t bytes, size_t alignment) {
  const Slot slot = slotFor(bytes, alignment);
  const auto start = reinterpret_cast<uint64_t>(address);
  const bool isBlock = slot.bytes > kLargestInSlab;
  if (isBlock || !ownership_) book().remove(start, ownership_ != nullptr);
  std::unique_lock lock(mutex_);
  if (!isBlock) return slabs_[slot.sizeClass].unused.add({start, slot.bytes});
  const auto block = blocks_.extract(start);
  lock.unlock();
}

void Pool::handOver(bool toDevice, Contents contents,
                    const std::function<void(std::span<const std::shared_ptr<Place>>)>& move) {
  const std::scoped_lock lock(mutex_);
  if (ownership_->isOnDevice == toDevice) return;
  std::vector<std::shared_ptr<Place>> blocks;
  blocks.reserve(blocks_.size());
  decltype(checksums_) checksums;
  for (const auto& [address, block] : blocks_) {
    blocks.push_back(block);
    if (contents == Contents::Discard || !ownership_->agent.isGpu()) continue;
    const std::span<const std::byte> bytes(bytesAt(address), block->addresses.size);
    if (toDevice) {
      checksums[address] = checksumsOf(bytes);
    } else if (checksums_.contains(address) && checksums_.at(address) != checksumsOf(bytes)) {
      throw UsageError(
          "the host wrote to coarse-grained memory while the GPU had it, and handToHost would "
          "overwrite that; Contents::Discard keeps the host's copy");
    }
  }
  move(blocks);
  checksums_ = std::move(checksums);
  ownership_->isOnDevice = toDevice;
}

void* allocate(Pool* pool, size_t count, size_t size, size_t alignment) {
  if (count > PTRDIFF_MAX / size) throw std::bad_array_new_length();
  return orFine(pool).allocate(count * size, alignment);
}

void deallocate(Pool* pool, void* address, size_t bytes, size_t alignment) noexcept {
  orFine(pool).deallocate(address, bytes, alignment);
}

}  // namespace detail

CoarseMemory::CoarseMemory(Agent agent) : pool_(std::make_shared<detail::Pool>(agent)) {}

bool CoarseMemory::isOnDevice() const { return pool_->ownership().isOnDevice; }

}  // namespace twofold::offload
