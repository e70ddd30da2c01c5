// The CUDA back end.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "device/cuda/api.h"
#include "device/device.h"

namespace twofold::cuda {

class CudaMemory : public Memory {
 public:
  /// `owner` keeps it allocated.
  explicit CudaMemory(ByteRange extent, std::shared_ptr<const void> owner = nullptr)
      : address_(extent.offset), extent_(extent), owner_(std::move(owner)) {}
  /// Of an unknown extent.
  explicit CudaMemory(CUdeviceptr address) : CudaMemory(ByteRange{address, 0}) {}

  std::shared_ptr<Memory> view(size_t offset, size_t /*size*/) override {
    const auto part = std::make_shared<CudaMemory>(*this);
    part->address_ += offset;
    return part;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as the CUDA runtime has it
  void* handle() const override { return reinterpret_cast<void*>(address_); }
  uint64_t address() const override { return address_; }
  ByteRange extent() const override { return extent_; }

 private:
  CUdeviceptr address_;
  ByteRange extent_;
  std::shared_ptr<const void> owner_;
};

class CudaDevice : public Device, public std::enable_shared_from_this<CudaDevice> {
 public:
  CudaDevice(const Api& api, Owned<CUcontext> context);

  const Api& api() const { return *api_; }
  CUdevice handle() const { return handle_; }
  CUcontext context() const { return context_.get(); }
  CurrentContext enter() const { return {*api_, context()}; }
  int attribute(CUdevice_attribute key) const;

  /// The program has destroyed the context, and with it all that was made in it.
  void noteContextLost() { lost_ = true; }
  /// Freeing memory and unloading code wait for all of the device's work, which may be waiting for
  /// the program. From now on, what Twofold no longer uses stays until releaseUnused.
  void deferReleases() { defersReleases_ = true; }
  /// May wait. Memory of up to that size in all stays, to be used again.
  void releaseUnused(size_t bytesToKeep);
  void release(CUlibrary library);

  Owned<CUevent> createEvent(unsigned flags);
  /// It must not outlive the device.
  Owned<CUgreenCtx> createGreenContext(std::vector<CUdevResource> units);
  Owned<CUstream> createStreamIn(const Owned<CUgreenCtx>& green, int priority = 0);
  /// Only if hasPartitions(). Its work runs on that partition's units.
  Owned<CUstream> createPartitionStream(size_t partition) {
    return createStreamIn(partitions_.at(partition));
  }

  const DeviceInfo& info() const override { return info_; }
  bool hasPartitions() override;
  /// Two SMs form a TPC.
  uint32_t clusterOf(uint32_t unit) const override { return unit / 2; }
  std::vector<std::vector<uint32_t>> findGpcs() override;
  std::shared_ptr<Memory> allocate(size_t size, std::span<const std::byte> contents) override;
  std::shared_ptr<Memory> allocateHostVisible(size_t size) override;
  std::unique_ptr<Queue> createQueue() override;
  std::shared_ptr<Memory> adoptMemory(void* handle) override;
  std::unique_ptr<Queue> adoptQueue(void* handle) override;
  std::unique_ptr<DeviceProgram> build(const std::string& code,
                                       const std::vector<std::string>& options) override;
  std::unique_ptr<DeviceProgram> load(const std::string& binary,
                                      const std::vector<std::string>& options) override;

 private:
  /// Calls `destroy` in the context, unless that is gone.
  template <class Object>
  std::shared_ptr<Object> own(Object* object, std::function<void()> destroy) {
    return {object, [device = shared_from_this(), destroy = std::move(destroy)](Object*) mutable {
              // What it holds on to goes before the device does.
              const std::function<void()> last = std::exchange(destroy, nullptr);
              if (device->lost_) return;
              const CurrentContext current = device->enter();
              last();
            }};
  }
  CUdeviceptr takeSpare(size_t size);
  void release(CUdeviceptr address, size_t size);

  const Api* api_;
  Owned<CUcontext> context_;
  CUdevice handle_ = 0;
  DeviceInfo info_;
  std::atomic<bool> lost_ = false;
  bool defersReleases_ = false;
  std::mutex unusedMutex_;
  /// By size.
  std::multimap<size_t, CUdeviceptr> unusedMemory_;
  std::vector<CUlibrary> unusedLibraries_;
  bool triedSplit_ = false;
  std::array<Owned<CUgreenCtx>, 2> partitions_;
};

DeviceInfo describeDevice(const Api& api, CUdevice device);

}  // namespace twofold::cuda
