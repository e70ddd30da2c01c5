#include "cuda/fake_driver/address_space.h"

#include <algorithm>
#include <cstring>

#include <sys/mman.h>

#include "support/text.h"

namespace fake {

AddressSpace::AddressSpace()
    : totalBytes_(settingOr("FAKE_CUDA_MEMORY_BYTES", uint64_t{2} << 30)) {}

uint64_t AddressSpace::allocate(uint64_t bytes, MemoryKind kind, CUcontext context,
                                CUdevice device) {
  const bool onHost = kind == MemoryKind::Pinned;
  const std::shared_ptr<void> charged = charge(device, onHost ? 0 : bytes);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  fillWithNoise(pages, bytes);
  const uint32_t users = onHost || kind == MemoryKind::Managed ? kAllDevices : 1U << device;
  add({addressOf(pages), bytes, kind, context, device, users, users,
       std::shared_ptr<void>(pages, [bytes, charged](void* mapped) { munmap(mapped, bytes); })});
  return addressOf(pages);
}

void AddressSpace::add(Region region) {
  region.id = ++lastId_;
  const uint64_t base = region.base;
  regions_[base] = std::move(region);
}

void AddressSpace::removeAllOf(CUcontext context) {
  std::erase_if(regions_, [&](const auto& entry) { return entry.second.context == context; });
}

Region* AddressSpace::find(uint64_t address) {
  auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  Region& region = (--after)->second;
  return region.holds(address, 1) ? &region : nullptr;
}

bool AddressSpace::covers(uint64_t address, uint64_t bytes) {
  for (const Region* region = find(address); region != nullptr && region->readers != 0;) {
    if (region->holds(address, bytes)) return true;
    if (region->kind != MemoryKind::Mapped) return false;
    const uint64_t end = region->base + region->bytes;
    bytes -= end - address;
    address = end;
    region = find(address);
  }
  return false;
}

bool AddressSpace::overlaps(uint64_t address, uint64_t bytes) const {
  auto after = regions_.lower_bound(address + bytes);
  if (after == regions_.begin()) return false;
  const Region& last = (--after)->second;
  return last.base + last.bytes > address;
}

std::shared_ptr<void> AddressSpace::charge(CUdevice device, uint64_t bytes) {
  require(bytes <= freeBytes(device), CUDA_ERROR_OUT_OF_MEMORY);
  usedBytes_[device] += bytes;
  return {&usedBytes_[device], [bytes](uint64_t* used) { *used -= bytes; }};
}

void fillWithNoise(void* bytes, uint64_t count) {
  // An xorshift generator. The driver's lock guards it.
  static uint64_t state = 0x9E3779B97F4A7C15;
  const auto next = [] {
    state ^= state << 13;
    state ^= state >> 7;
    return &(state ^= state << 17);
  };
  auto* out = static_cast<char*>(bytes);
  for (; count >= sizeof state; count -= sizeof state, out += sizeof state) {
    std::memcpy(out, next(), sizeof state);
  }
  if (count != 0) std::memcpy(out, next(), count);
}

uint64_t settingOr(const char* variable, uint64_t fallback) {
  return twofold::parseUnsigned(twofold::environmentValue(variable).value_or(""))
      .value_or(fallback);
}

}  // namespace fake
