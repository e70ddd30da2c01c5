#include <cstring>

#include "cuda/fake_driver/driver.h"

using namespace fake;

struct CUmemPoolHandle_st {
  CUdevice device;
};

namespace {

uint64_t allocate(uint64_t bytes, MemoryKind kind) {
  CUcontext context = currentContext().owner;
  require(bytes != 0);
  refuseDuringCapture();
  return driver().memory.allocate(bytes, kind, context, context->device);
}

void release(uint64_t address, std::initializer_list<MemoryKind> kinds,
             CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  const Region* region = driver().memory.find(address);
  require(region != nullptr && region->base == address &&
              std::ranges::find(kinds, region->kind) != kinds.end(),
          otherwise);
  driver().memory.remove(address);
}

auto& pools() {
  static auto* const instance = new Handles<CUmemPoolHandle_st, CUDA_ERROR_INVALID_VALUE>;
  return *instance;
}

/// Graphs here hold no allocations.
CUstream_st& uncapturedStream(CUstream handle) {
  CUstream_st& stream = streamOf(handle);
  refuseIfCapturing(stream);
  return stream;
}

/// Pooled memory belongs to no context.
uint64_t allocatePooled(uint64_t bytes, CUdevice device) {
  return bytes == 0 ? 0 : driver().memory.allocate(bytes, MemoryKind::Pooled, nullptr, device);
}

/// An empty region stands for memory that the driver does not know.
void describe(void* out, CUpointer_attribute attribute, uint64_t address, const Region& region) {
  const auto give = [&]<class Value>(Value value) { at(static_cast<Value*>(out)) = value; };
  const bool known = region.bytes != 0;
  const bool managed = region.kind == MemoryKind::Managed;
  const auto [start, size] = region.kind == MemoryKind::Mapped
                                 ? reservationAround(address)
                                 : std::pair(region.base, region.bytes);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(region.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (!known) return give(0U);
      return give(region.isOnHost() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return give(!known || region.isOnHost() || managed ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return give(region.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_MAPPED: return give(known ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(known ? region.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return give(region.base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return give(region.bytes);
    default: throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call([&] { at(address) = allocate(bytes, MemoryKind::Device); });
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned elementBytes) {
  return call([&] {
    require(elementBytes == 4 || elementBytes == 8 || elementBytes == 16);
    at(pitch) = (width + 511) / 512 * 512;
    at(address) = allocate(*pitch * height, MemoryKind::Device);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return call([&] {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    at(address) = allocate(bytes, MemoryKind::Managed);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call([&] {
    awaitBackground(currentContext().owner);
    refuseDuringCapture();
    if (address != 0)
      release(address, {MemoryKind::Device, MemoryKind::Pooled, MemoryKind::Managed});
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return call(
      [&] { at(address) = allocatePooled(bytes, uncapturedStream(stream).context->device); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return call([&] {
    uncapturedStream(stream);
    at(address) = allocatePooled(bytes, pools()[pool].device);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call([&] {
    runInOrder(uncapturedStream(stream), [address] {
      if (address != 0) release(address, {MemoryKind::Device, MemoryKind::Pooled});
    });
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return call([&] {
    static CUmemoryPool defaults[kDevices];
    if (defaults[validDevice(device)] == nullptr) defaults[device] = pools().create(device);
    at(pool) = defaults[device];
  });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return cuDeviceGetDefaultMemPool(pool, device);
}

// Only memory from cuMemCreate lies in a file that another process could map.
CUresult cuIpcGetMemHandle(CUipcMemHandle*, CUdeviceptr) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuIpcOpenMemHandle(CUdeviceptr*, CUipcMemHandle, unsigned) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuIpcCloseMemHandle(CUdeviceptr) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call([&] {
    require(at(properties).location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    at(pool) = pools().create(validDevice(properties->location.id));
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call([&] { pools().destroy(pool); });
}

CUresult cuMemAllocHost(void** pointer, size_t bytes) { return cuMemHostAlloc(pointer, bytes, 0); }

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  return call([&] {
    require(bytes <= settingOr("FAKE_CUDA_LARGEST_PINNED", SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    at(pointer) = bytesAt(allocate(bytes, MemoryKind::Pinned));
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return call([&] {
    awaitBackground(currentContext().owner);
    refuseDuringCapture();
    if (pointer != nullptr) release(addressOf(pointer), {MemoryKind::Pinned});
  });
}

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned) {
  return call([&] {
    CUcontext context = currentContext().owner;
    require(pointer != nullptr && bytes != 0);
    require(!driver().memory.overlaps(addressOf(pointer), bytes),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    driver().memory.add({addressOf(pointer), bytes, MemoryKind::Registered, context,
                         context->device, kAllDevices, kAllDevices});
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return call([&] {
    awaitBackground(currentContext().owner);
    release(addressOf(pointer), {MemoryKind::Registered}, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return call([&] {
    require(flags == 0 && at(driver().memory.find(addressOf(pointer))).isOnHost());
    at(address) = addressOf(pointer);
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return call([&] {
    currentContext();
    const Region* region = driver().memory.find(address);
    require(region != nullptr, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = region->base;
    if (bytes != nullptr) *bytes = region->bytes;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    at(free) = driver().memory.freeBytes(currentContext().device);
    at(total) = driver().memory.totalBytes();
  });
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  return call([&] { describe(out, attribute, address, at(driver().memory.find(address))); });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** outs,
                                CUdeviceptr address) {
  return call([&] {
    require(attributes != nullptr && outs != nullptr);
    const Region* region = driver().memory.find(address);
    for (unsigned index = 0; index < count; ++index) {
      describe(outs[index], attributes[index], address, region != nullptr ? *region : Region{});
    }
  });
}
