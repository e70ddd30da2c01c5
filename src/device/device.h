// What the runtime needs of a device. A back end implements this and holds no policy; the
// conformance suite in tests/device is its specification. Failures throw DriverError.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "manifest/request.h"
#include "support/range_set.h"

namespace twofold {

using Extent = std::array<size_t, 3>;

inline size_t volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }

struct Grid {
  uint32_t dimensions = 1;
  Extent global{1, 1, 1};
  /// Without it, the device chooses.
  std::optional<Extent> local;
  Extent offset{};
  /// CUDA's dynamic shared memory.
  size_t sharedBytes = 0;
  /// The launch may begin before the one in front of it has ended, because its kernel waits for
  /// that itself. Only where DeviceInfo::startsEarly.
  bool startsEarly = false;
};

/// Device memory, or a window on it.
class Memory {
 public:
  virtual ~Memory() = default;
  /// The offset must be aligned as the device demands for a kernel's argument.
  virtual std::shared_ptr<Memory> view(size_t offset, size_t size) = 0;
  /// As the vendor's API names it: a cl_mem, or a device pointer.
  virtual void* handle() const = 0;
  /// 0 where the host does not know addresses.
  virtual uint64_t address() const { return 0; }
  /// What a kernel may touch through it: the addresses of its whole allocation, or, where the host
  /// does not know addresses, its own size. Empty if unknown.
  virtual ByteRange extent() const = 0;
  /// Null unless it came from Device::allocateHostVisible.
  virtual std::byte* hostBytes() const { return nullptr; }
};

struct LocalBytes {
  size_t size = 0;
};

/// A string holds the bytes of a value. Null memory is a null pointer.
using DeviceArgument = std::variant<std::string, std::shared_ptr<Memory>, LocalBytes>;
using DeviceArguments = std::vector<DeviceArgument>;

inline Memory& memoryOf(const DeviceArgument& argument) {
  return *std::get<std::shared_ptr<Memory>>(argument);
}

template <class Value>
DeviceArgument byValue(const Value& value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Not for two threads at once.
class DeviceKernel {
 public:
  virtual ~DeviceKernel() = default;
  /// False where the driver does not say.
  virtual bool takesMemory(size_t argument) const = 0;
  /// How many of its groups a unit keeps resident. Nothing where the driver does not say.
  virtual std::optional<size_t> groupsPerUnit(size_t /*groupSize*/, size_t /*sharedBytes*/) {
    return std::nullopt;
  }
};

class DeviceProgram {
 public:
  virtual ~DeviceProgram() = default;
  virtual std::shared_ptr<DeviceKernel> kernel(const std::string& name) = 0;
  /// What Device::load takes. Empty if there is nothing to keep.
  virtual std::string binary() = 0;
};

/// Runs its commands in order.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) = 0;
  /// One command that runs the kernel on each partition. If it throws, the launch with
  /// `arguments[0]` was not enqueued.
  virtual void launchOnPartitions(DeviceKernel& kernel,
                                  const std::array<DeviceArguments, 2>& arguments,
                                  const Grid& grid) = 0;
  /// One command made of whatever `enqueue` puts on the vendor's queue that it gets for each
  /// partition. The second comes first.
  virtual void forkToPartitions(
      const std::function<void(size_t partition, void* queue)>& enqueue) = 0;
  virtual void zero(Memory& memory, size_t offset, size_t size) = 0;
  /// Without a kernel of Twofold's.
  virtual void copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) = 0;
  /// Gives a function that says, without blocking, whether all that the queue holds now has ended.
  virtual std::function<bool()> watchEnd() = 0;
  /// Later commands wait for all that `other` holds now, whoever enqueued it.
  virtual void waitFor(Queue& other) = 0;
  /// Gives a function that enqueues again what `enqueue` would, as cheaply as the device can. That
  /// must not block, and must do the same each time. The function must not outlive the queue.
  virtual std::function<void()> record(const std::function<void()>& enqueue) { return enqueue; }

  // These wait, and give up the StateLock meanwhile. So may a launch, where the queue can be full.
  virtual void read(Memory& memory, size_t offset, std::span<std::byte> bytes) = 0;
  virtual void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void finish() = 0;
};

struct DeviceInfo {
  std::string name;
  /// Names this one device in every process and API. Empty if unknown.
  std::string uuid;
  /// As nvidia-smi has it, such as 0000:3B:00.0. Empty if unknown.
  std::string pciAddress;
  /// Changes whenever compiled binaries might stop fitting.
  std::string driver;
  Target target;
  /// What Device::build takes.
  Language language = Language::OpenCl;
  bool isCpu = false;
  /// How many units the driver says there are.
  uint32_t units = 0;
  /// All unit ids are below this.
  uint32_t unitLimit = 0;
  /// About how many work-items a unit keeps resident.
  uint32_t residentItems = 0;
  size_t maxGroupSize = 0;
  Extent maxGroupExtent{};
  /// Of the last cache before memory, as the driver reports it.
  size_t cacheBytes = 0;
  /// Has CUDA's programmatic dependent launch.
  bool startsEarly = false;
  /// Its memory has ECC, and that is switched on.
  bool correctsMemoryErrors = false;

  bool hasUnitIds() const { return target.architecture != Architecture::Unknown; }
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  /// Whether Queue::launchOnPartitions works.
  virtual bool hasPartitions() = 0;
  /// Units that share hardware, such as the threads of a core, have the same cluster.
  virtual uint32_t clusterOf(uint32_t unit) const = 0;

  /// The units of each of NVIDIA's GPCs, as far as they can be found. Blocks.
  virtual std::vector<std::vector<uint32_t>> findGpcs() { return {}; }

  /// `contents` is empty or has `size` bytes.
  virtual std::shared_ptr<Memory> allocate(size_t size, std::span<const std::byte> contents) = 0;
  /// Memory that the host and a running kernel use at once, at one address. Null if there is none.
  virtual std::shared_ptr<Memory> allocateHostVisible(size_t /*size*/) { return nullptr; }
  virtual std::unique_ptr<Queue> createQueue() = 0;
  // For what the caller made through the vendor's API, and keeps alive.
  virtual std::shared_ptr<Memory> adoptMemory(void* handle) = 0;
  virtual std::unique_ptr<Queue> adoptQueue(void* handle) = 0;

  /// Loading code may wait for all of the device's work. Whoever knows that this could be for ever
  /// replaces this with a call that throws then.
  std::function<void()> beforeLoading = [] {};
  /// The error holds the compiler's log.
  virtual std::unique_ptr<DeviceProgram> build(const std::string& code,
                                               const std::vector<std::string>& options) = 0;
  virtual std::unique_ptr<DeviceProgram> load(const std::string& binary,
                                              const std::vector<std::string>& options) = 0;
};

}  // namespace twofold
