// The memory that the devices can reach. A device address is the host address of the same bytes,
// unless it was reserved.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "cuda/fake_driver/failure.h"

namespace fake {

inline constexpr int kDevices = 2;
inline constexpr uint32_t kAllDevices = (1U << kDevices) - 1;

enum class MemoryKind : uint8_t { Device, Pooled, Managed, Pinned, Registered, Mapped, Variable };

struct Region {
  uint64_t base = 0;
  uint64_t bytes = 0;
  MemoryKind kind = MemoryKind::Device;
  CUcontext context = nullptr;
  CUdevice device = 0;
  /// One bit for each device whose kernels may read it, and may write it.
  uint32_t readers = 0;
  uint32_t writers = 0;
  /// Gives the pages back.
  std::shared_ptr<void> backing;
  uint64_t id = 0;

  bool holds(uint64_t address, uint64_t count) const {
    return address - base < bytes && count <= bytes - (address - base);
  }
  bool isOnHost() const { return kind == MemoryKind::Pinned || kind == MemoryKind::Registered; }
};

class AddressSpace {
 public:
  /// FAKE_CUDA_MEMORY_BYTES sets the memory of each device.
  AddressSpace();

  /// New memory, filled with noise.
  uint64_t allocate(uint64_t bytes, MemoryKind kind, CUcontext context, CUdevice device);
  void add(Region region);
  void remove(uint64_t base) { regions_.erase(base); }
  void removeAllOf(CUcontext context);

  Region* find(uint64_t address);
  /// Whether the range lies in one allocation, or in adjacent mappings that may be accessed.
  bool covers(uint64_t address, uint64_t bytes);
  bool overlaps(uint64_t address, uint64_t bytes) const;

  /// Counts against the device's memory for as long as the result lives.
  std::shared_ptr<void> charge(CUdevice device, uint64_t bytes);
  uint64_t totalBytes() const { return totalBytes_; }
  uint64_t freeBytes(CUdevice device) const { return totalBytes_ - usedBytes_[device]; }

 private:
  uint64_t totalBytes_;
  uint64_t usedBytes_[kDevices] = {};
  uint64_t lastId_ = 0;
  std::map<uint64_t, Region> regions_;
};

inline char* bytesAt(uint64_t address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}
/// What is mapped at reserved addresses lies behind their reservation.
char* bytesOnDevice(uint64_t address);
inline uint64_t addressOf(const void* bytes) { return reinterpret_cast<uint64_t>(bytes); }

/// Different bytes each time, so that whatever reads memory before writing it shows.
void fillWithNoise(void* bytes, uint64_t count);

/// The number in an environment variable.
uint64_t settingOr(const char* variable, uint64_t fallback);

}  // namespace fake
