// The OpenCL back end.
#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "device/devices.h"
#include "device/opencl/api.h"

namespace twofold::opencl {

class OpenClMemory : public Memory {
 public:
  /// `storage` is the host's memory that the buffer stands on, if it has to be kept allocated.
  OpenClMemory(const Api& api, MemoryHandle handle, std::shared_ptr<void> storage = nullptr);

  cl_mem get() const { return handle_.get(); }
  /// Never 0. Unlike the handle, it is not used again once this object is gone.
  uint64_t serial() const { return serial_; }
  std::shared_ptr<Memory> view(size_t offset, size_t size) override;
  void* handle() const override { return get(); }
  ByteRange extent() const override {
    return {0, query<size_t>(api_->clGetMemObjectInfo, get(), CL_MEM_SIZE)};
  }
  std::byte* hostBytes() const override { return static_cast<std::byte*>(storage_.get()); }

 private:
  const Api* api_;
  std::shared_ptr<void> storage_;
  MemoryHandle handle_;
  uint64_t serial_;
};

class OpenClKernel : public DeviceKernel {
 public:
  OpenClKernel(const Api& api, cl_program program, const std::string& name);

  bool takesMemory(size_t argument) const override;
  /// Sets the arguments that have changed, and gives the kernel to enqueue.
  cl_kernel withArguments(const DeviceArguments& arguments);

 private:
  /// Two arguments with the same identity are the same to the driver, unless its kind is Unknown.
  struct Identity {
    enum class Kind : uint8_t { Unknown, Word, Memory, LocalBytes };

    Kind kind = Kind::Unknown;
    uint64_t value = 0;

    bool operator==(const Identity&) const = default;
  };

  static Identity identityOf(const DeviceArgument& argument);
  void setArgument(cl_uint index, const DeviceArgument& argument) const;

  const Api* api_;
  KernelHandle handle_;
  /// What the driver holds for each parameter.
  std::vector<Identity> held_;
};

class OpenClDevice : public Device, public std::enable_shared_from_this<OpenClDevice> {
 public:
  OpenClDevice(const Api& api, ContextHandle context, cl_device_id device);

  const Api& api() const { return *api_; }
  /// Only if hasPartitions().
  std::array<QueueHandle, 2> createPartitionQueues();

  const DeviceInfo& info() const override { return info_; }
  bool hasPartitions() override;
  uint32_t clusterOf(uint32_t unit) const override;
  std::shared_ptr<Memory> allocate(size_t size, std::span<const std::byte> contents) override;
  /// Unlike a plain buffer, it must outlive the commands that use it.
  std::shared_ptr<Memory> allocateHostVisible(size_t size) override;
  std::unique_ptr<Queue> createQueue() override;
  std::shared_ptr<Memory> adoptMemory(void* handle) override;
  std::unique_ptr<Queue> adoptQueue(void* handle) override;
  std::unique_ptr<DeviceProgram> build(const std::string& code,
                                       const std::vector<std::string>& options) override;
  std::unique_ptr<DeviceProgram> load(const std::string& binary,
                                      const std::vector<std::string>& options) override;

 private:
  QueueHandle createQueueOn(cl_device_id device) const;
  ProgramHandle finishBuild(ProgramHandle program, const std::vector<std::string>& options) const;
  uint32_t partitionSize() const;

  const Api* api_;
  ContextHandle context_;
  cl_device_id device_;
  DeviceInfo info_;
  std::vector<uint32_t> cores_;
  std::optional<bool> hasPartitions_;
  std::array<cl_device_id, 2> partitions_{};
  /// The last programs without variables that were loaded, by their digests.
  struct Loaded {
    std::mutex mutex;
    std::deque<std::pair<std::string, ProgramHandle>> programs;
  };
  std::shared_ptr<Loaded> loaded_ = std::make_shared<Loaded>();
};

std::vector<AvailableDevice> availableDevices();
/// In the queue's own context. Throws UsageError if it is no queue.
std::shared_ptr<Device> deviceOfQueue(void* queue);

}  // namespace twofold::opencl
