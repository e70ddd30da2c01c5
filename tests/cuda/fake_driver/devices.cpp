#include <cstdio>

#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

/// Those not listed are 0.
uint32_t attributeOf(CUdevice device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return kSms;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return static_cast<int>(settingOr("FAKE_CUDA_GENERATION", kArchitecture / 10));
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return kArchitecture % 10;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMaxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return UINT16_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return kMaxThreadsPerSm;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return kMaxBlocksPerSm;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kSharedBytesPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return kOptInSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return kSharedBytesPerSm;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return kReservedSharedBytes;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 1U << 16;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1U << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1'000'000;
    case CU_DEVICE_ATTRIBUTE_ECC_ENABLED: return settingOr("FAKE_CUDA_ECC", 0) != 0 ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device + 1;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return settingOr("FAKE_CUDA_EXPORTS", 0);
    default: require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX); return 0;
  }
}

}  // namespace

CUdevice fake::validDevice(CUdevice device) {
  require(device >= 0 && device < kDevices, CUDA_ERROR_INVALID_DEVICE);
  return device;
}

CUresult cuDeviceGetCount(int* count) {
  return call([&] { at(count) = kDevices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call([&] { at(device) = validDevice(ordinal); });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return call([&] {
    require(capacity > 0);
    std::snprintf(&at(name), capacity, "Fake CUDA device %d", validDevice(device));
  });
}

CUresult cuDeviceGetPCIBusId(char* id, int capacity, CUdevice device) {
  return call([&] {
    require(capacity > 0);
    std::snprintf(&at(id), capacity, "0000:%02X:00.0",
                  attributeOf(validDevice(device), CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call([&] { at(uuid) = {{'f', 'a', 'k', 'e', static_cast<char>(validDevice(device))}}; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call([&] { at(value) = static_cast<int>(attributeOf(validDevice(device), attribute)); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call([&] {
    validDevice(device);
    at(bytes) = driver().memory.totalBytes();
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return call([&] {
    validDevice(device);
    validDevice(peer);
    at(can) = 0;
  });
}
