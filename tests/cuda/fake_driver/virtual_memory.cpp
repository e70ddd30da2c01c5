// Physical memory is a shared mapping, so that it can be mapped anywhere, also twice.
// As with a real driver, the host finds nothing at reserved addresses: see bytesOnDevice.
#include <bit>
#include <span>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

constexpr uint64_t kGranule = 2 << 20;
constexpr int kReservationFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Physical {
  CUdevice device;
  size_t bytes;
  /// Lives until the handle is released and the last mapping is gone.
  std::shared_ptr<void> pages;
  /// Only memory that can be exported has one.
  int file = -1;
};

struct VirtualMemory {
  Handles<Physical, CUDA_ERROR_INVALID_VALUE> physical;
  std::map<uint64_t, uint64_t> reservations;
};

VirtualMemory& state() {
  static auto* const instance = new VirtualMemory;
  return *instance;
}

bool isGranular(uint64_t number) { return number % kGranule == 0; }

CUdevice deviceAt(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  return validDevice(location.id);
}

/// It takes the file over.
Physical* createPhysical(CUdevice device, size_t bytes, int file,
                         const std::shared_ptr<void>& charged) {
  void* view = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  require(view != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  const std::shared_ptr<void> pages(view, [charged, bytes, file](void* all) {
    munmap(all, bytes);
    if (file >= 0) close(file);
  });
  return state().physical.create(device, bytes, pages, file);
}

/// The mappings that make up exactly this range.
std::vector<Region*> mappingsIn(uint64_t address, uint64_t bytes) {
  std::vector<Region*> mappings;
  require(bytes != 0);
  for (const uint64_t end = address + bytes; address != end; address += mappings.back()->bytes) {
    Region& region = at(driver().memory.find(address));
    require(region.kind == MemoryKind::Mapped && region.base == address &&
            region.bytes <= end - address);
    mappings.push_back(&region);
  }
  return mappings;
}

}  // namespace

std::pair<uint64_t, uint64_t> fake::reservationAround(uint64_t address) {
  auto after = state().reservations.upper_bound(address);
  require(after != state().reservations.begin());
  const auto [base, bytes] = *--after;
  require(address - base < bytes);
  return {base, bytes};
}

char* fake::bytesOnDevice(uint64_t address) {
  auto after = state().reservations.upper_bound(address);
  if (after == state().reservations.begin()) return bytesAt(address);
  const auto [base, bytes] = *--after;
  return bytesAt(address - base < bytes ? address + bytes : address);
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return call([&] {
    deviceAt(at(properties).location);
    at(granularity) = kGranule;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  return call([&] {
    require(address != nullptr && bytes != 0 && isGranular(bytes) && flags == 0 &&
            (alignment == 0 || std::has_single_bit(alignment)));
    alignment = std::max(alignment, kGranule);
    void* pages = mmap(bytesAt(hint), 2 * bytes + alignment, PROT_NONE, kReservationFlags, -1, 0);
    require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    const uint64_t skipped = -addressOf(pages) % alignment;
    *address = addressOf(pages) + skipped;
    if (skipped != 0) munmap(pages, skipped);
    munmap(bytesAt(*address + 2 * bytes), alignment - skipped);
    state().reservations[*address] = bytes;
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return call([&] {
    require(reservationAround(address) == std::pair<uint64_t, uint64_t>(address, bytes) &&
            !driver().memory.overlaps(address, bytes));
    munmap(bytesAt(address), 2 * bytes);
    state().reservations.erase(address);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return call([&] {
    require(handle != nullptr && bytes != 0 && isGranular(bytes) && flags == 0 &&
            at(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    const CUdevice device = deviceAt(properties->location);
    const std::shared_ptr<void> charged = driver().memory.charge(device, bytes);
    // A file in memory would count against `ulimit -f`, which a GPU's memory does not.
    const bool needsFile = properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    const int file = needsFile ? memfd_create("fake-cuda", MFD_CLOEXEC) : -1;
    require(!needsFile || ftruncate(file, static_cast<off_t>(bytes)) == 0,
            CUDA_ERROR_OUT_OF_MEMORY);
    const Physical* physical = createPhysical(device, bytes, file, charged);
    fillWithNoise(physical->pages.get(), bytes);
    *handle = addressOf(physical);
  });
}

CUresult cuMemExportToShareableHandle(void* exported, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long) {
  return call([&] {
    const Physical& physical = state().physical[std::bit_cast<Physical*>(handle)];
    require(physical.file >= 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    at(static_cast<int*>(exported)) = fcntl(physical.file, F_DUPFD_CLOEXEC, 0);
  });
}

// It takes the memory for the current device's.
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* exported,
                                        CUmemAllocationHandleType type) {
  return call([&] {
    const int file = fcntl(static_cast<int>(addressOf(exported)), F_DUPFD_CLOEXEC, 0);
    require(file >= 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    const auto bytes = static_cast<size_t>(lseek(file, 0, SEEK_END));
    at(handle) = addressOf(createPhysical(currentContext().device, bytes, file, nullptr));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call([&] { state().physical.destroy(std::bit_cast<Physical*>(handle)); });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return call([&] {
    const Physical& physical = state().physical[std::bit_cast<Physical*>(handle)];
    const auto [base, reserved] = reservationAround(address);
    require(isGranular(address) && bytes <= base + reserved - address && flags == 0 &&
            !driver().memory.overlaps(address, bytes));
    require(offset == 0 && bytes == physical.bytes, CUDA_ERROR_NOT_SUPPORTED);
    // With an old size of 0, this maps the same pages once more.
    void* view = mremap(physical.pages.get(), 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                        bytesOnDevice(address));
    require(view != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    const std::shared_ptr<void> mapping(view, [bytes, pages = physical.pages](void* mapped) {
      if (mmap(mapped, bytes, PROT_NONE, kReservationFlags | MAP_FIXED, -1, 0) != mapped)
        std::abort();
    });
    driver().memory.add(
        {address, bytes, MemoryKind::Mapped, nullptr, physical.device, 0, 0, mapping});
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return call([&] {
    for (const Region* region : mappingsIn(address, bytes)) driver().memory.remove(region->base);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* accesses,
                        size_t count) {
  return call([&] {
    require(accesses != nullptr && count != 0);
    for (Region* region : mappingsIn(address, bytes)) {
      for (const CUmemAccessDesc& access : std::span(accesses, count)) {
        // The devices are no peers.
        require(deviceAt(access.location) == region->device, CUDA_ERROR_INVALID_DEVICE);
        const uint32_t device = 1U << region->device;
        region->readers = access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE ? device : 0;
        region->writers = access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? device : 0;
      }
    }
  });
}
