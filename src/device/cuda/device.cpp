#include "device/cuda/device.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "device/cuda/available.h"
#include "device/cuda/program.h"
#include "device/cuda/queue.h"
#include "device/device_uuid.h"
#include "manifest/control_block.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

uint32_t numberOf(const Api& api, CUdevice device, CUdevice_attribute key) {
  int value = 0;
  api.cuDeviceGetAttribute(&value, key, device);
  return static_cast<uint32_t>(value);
}

std::string uuidOf(const Api& api, CUdevice device) {
  CUuuid uuid{};
  if (api.cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS) return "";
  return gpuUuid(std::bit_cast<UuidBytes>(uuid));
}

class PinnedMemory : public CudaMemory {
 public:
  using CudaMemory::CudaMemory;
  std::byte* hostBytes() const override { return static_cast<std::byte*>(handle()); }
};

}  // namespace

DeviceInfo describeDevice(const Api& api, CUdevice device) {
  const auto number = [&](CUdevice_attribute key) { return numberOf(api, device, key); };
  std::array<char, 256> name{};
  api.cuDeviceGetName(name.data(), name.size() - 1, device);
  std::array<char, 32> pciAddress{};
  api.cuDeviceGetPCIBusId(pciAddress.data(), pciAddress.size() - 1, device);
  int version = 0;
  api.cuDriverGetVersion(&version);
  const uint32_t major = number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const uint32_t units = number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return {.name = formatted("{} ({})", name.data(), kInName),
          .uuid = uuidOf(api, device),
          .pciAddress = pciAddress.data(),
          .driver = formatted("CUDA {}.{}, sm_{}{}", version / 1000, version % 1000 / 10, major,
                              number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
          .target = {Architecture::Nvidia, major},
          .language = Language::Ptx,
          .units = units,
          // SM ids may have gaps.
          .unitLimit = std::min<uint32_t>(2 * units, layout::kMaxUnits),
          .residentItems = number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          .maxGroupSize = number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .maxGroupExtent = {number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                             number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                             number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
          .cacheBytes = number(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
          .startsEarly = major >= 9,
          .correctsMemoryErrors = number(CU_DEVICE_ATTRIBUTE_ECC_ENABLED) != 0};
}

CudaDevice::CudaDevice(const Api& api, Owned<CUcontext> context)
    : api_(&api), context_(std::move(context)) {
  const CurrentContext current = enter();
  api.check(api.cuCtxGetDevice(&handle_), "cuCtxGetDevice");
  info_ = describeDevice(api, handle_);
}

int CudaDevice::attribute(CUdevice_attribute key) const {
  return static_cast<int>(numberOf(*api_, handle_, key));
}

Owned<CUevent> CudaDevice::createEvent(unsigned flags) {
  const CurrentContext current = enter();
  CUevent event = nullptr;
  api_->check(api_->cuEventCreate(&event, flags), "cuEventCreate");
  return own(event, [this, event] { api_->cuEventDestroy(event); });
}

CUdeviceptr CudaDevice::takeSpare(size_t size) {
  const std::scoped_lock lock(unusedMutex_);
  const auto spare = unusedMemory_.extract(size);
  return spare ? spare.mapped() : 0;
}

void CudaDevice::release(CUdeviceptr address, size_t size) {
  if (!defersReleases_) {
    api_->cuMemFree(address);
    return;
  }
  const std::scoped_lock lock(unusedMutex_);
  unusedMemory_.emplace(size, address);
}

void CudaDevice::release(CUlibrary library) {
  if (!defersReleases_ || lost_) {
    api_->cuLibraryUnload(library);
    return;
  }
  const std::scoped_lock lock(unusedMutex_);
  unusedLibraries_.push_back(library);
}

void CudaDevice::releaseUnused(size_t bytesToKeep) {
  std::unique_lock lock(unusedMutex_);
  size_t bytes = 0;
  for (const auto& [size, address] : unusedMemory_) bytes += size;
  const auto memory =
      bytes > bytesToKeep ? std::exchange(unusedMemory_, {}) : decltype(unusedMemory_)();
  const std::vector<CUlibrary> libraries = std::exchange(unusedLibraries_, {});
  lock.unlock();
  if (memory.empty() && libraries.empty()) return;
  const Unlocked unlocked;
  for (CUlibrary library : libraries) api_->cuLibraryUnload(library);
  if (lost_) return;
  const CurrentContext current = enter();
  for (const auto& [size, address] : memory) api_->cuMemFree(address);
}

std::shared_ptr<Memory> CudaDevice::allocate(size_t size, std::span<const std::byte> contents) {
  const CurrentContext current = enter();
  CUdeviceptr address = takeSpare(size);
  if (address == 0) api_->check(api_->cuMemAlloc(&address, size), "cuMemAlloc");
  const auto memory = std::make_shared<CudaMemory>(
      ByteRange{address, size},
      own<void>(nullptr, [this, address, size] { release(address, size); }));
  if (!contents.empty()) createQueue()->write(*memory, 0, contents);
  return memory;
}

std::shared_ptr<Memory> CudaDevice::allocateHostVisible(size_t size) {
  const CurrentContext current = enter();
  void* bytes = nullptr;
  // With unified addresses, the device reaches it by the host's pointer.
  api_->check(api_->cuMemHostAlloc(&bytes, size, CU_MEMHOSTALLOC_DEVICEMAP), "cuMemHostAlloc");
  return std::make_shared<PinnedMemory>(ByteRange{reinterpret_cast<CUdeviceptr>(bytes), size},
                                        own(bytes, [this, bytes] { api_->cuMemFreeHost(bytes); }));
}

std::unique_ptr<Queue> CudaDevice::createQueue() {
  const CurrentContext current = enter();
  CUstream stream = nullptr;
  api_->check(api_->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  return std::make_unique<CudaQueue>(
      shared_from_this(), own(stream, [this, stream] { api_->cuStreamDestroy(stream); }));
}

std::shared_ptr<Memory> CudaDevice::adoptMemory(void* handle) {
  return std::make_shared<CudaMemory>(reinterpret_cast<CUdeviceptr>(handle));
}

std::unique_ptr<Queue> CudaDevice::adoptQueue(void* handle) {
  return std::make_unique<CudaQueue>(shared_from_this(), borrowed(static_cast<CUstream>(handle)));
}

std::unique_ptr<DeviceProgram> CudaDevice::build(const std::string& code,
                                                 const std::vector<std::string>& /*options*/) {
  return std::make_unique<CudaProgram>(shared_from_this(), code);
}

std::unique_ptr<DeviceProgram> CudaDevice::load(const std::string& binary,
                                                const std::vector<std::string>& options) {
  return build(binary, options);
}

}  // namespace twofold::cuda
