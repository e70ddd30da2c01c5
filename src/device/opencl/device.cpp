#include "device/opencl/device.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "device/opencl/device_info.h"
#include "device/opencl/queue.h"
#include "support/digest.h"
#include "support/text.h"

namespace twofold::opencl {
namespace {

class OpenClProgram : public DeviceProgram {
 public:
  OpenClProgram(const Api& api, ProgramHandle handle) : api_(&api), handle_(std::move(handle)) {}

  std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
    return std::make_shared<OpenClKernel>(*api_, handle_.get(), name);
  }

  // The program lists every device of its context, but was built for one.
  std::string binary() override {
    const auto sizes =
        queryList<size_t>(api_->clGetProgramInfo, handle_.get(), CL_PROGRAM_BINARY_SIZES);
    const auto built = std::ranges::max_element(sizes);
    if (built == sizes.end() || *built == 0) return {};
    std::string bytes(*built, '\0');
    std::vector<char*> places(sizes.size());
    places[static_cast<size_t>(built - sizes.begin())] = bytes.data();
    const cl_int status =
        api_->clGetProgramInfo(handle_.get(), CL_PROGRAM_BINARIES, places.size() * sizeof(char*),
                               static_cast<void*>(places.data()), nullptr);
    return status == CL_SUCCESS ? bytes : std::string();
  }

 private:
  const Api* api_;
  ProgramHandle handle_;
};

// Made once for each device and never released: PoCL does not count a queue's use of one.
std::array<cl_device_id, 2> subDevicesOf(const Api& api, cl_device_id device, uint32_t size) {
  static std::mutex mutex;
  static auto& known = *new std::map<cl_device_id, std::array<cl_device_id, 2>>;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(device); found != known.end()) return found->second;
  const std::array<cl_device_partition_property, 5> counts{
      CL_DEVICE_PARTITION_BY_COUNTS, size, size, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  std::array<cl_device_id, 2> parts{};
  check(api.clCreateSubDevices(device, counts.data(), 2, parts.data(), nullptr),
        "clCreateSubDevices");
  return known[device] = parts;
}

std::shared_ptr<Device> openInOwnContext(const Api& api, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  ContextHandle context(api, api.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status));
  check(status, "clCreateContext");
  return std::make_shared<OpenClDevice>(api, std::move(context), device);
}

const OpenClMemory* memoryIn(const DeviceArgument& argument) {
  return static_cast<const OpenClMemory*>(std::get<std::shared_ptr<Memory>>(argument).get());
}

uint64_t nextMemorySerial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

OpenClMemory::OpenClMemory(const Api& api, MemoryHandle handle, std::shared_ptr<void> storage)
    : api_(&api),
      storage_(std::move(storage)),
      handle_(std::move(handle)),
      serial_(nextMemorySerial()) {}

std::shared_ptr<Memory> OpenClMemory::view(size_t offset, size_t size) {
  const cl_buffer_region region{offset, size};
  cl_int status = CL_SUCCESS;
  MemoryHandle part(
      *api_, api_->clCreateSubBuffer(get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
  check(status, "clCreateSubBuffer");
  return std::make_shared<OpenClMemory>(
      *api_, std::move(part),
      std::shared_ptr<void>(storage_, storage_ ? hostBytes() + offset : nullptr));
}

OpenClKernel::OpenClKernel(const Api& api, cl_program program, const std::string& name)
    : api_(&api) {
  cl_int status = CL_SUCCESS;
  handle_ = KernelHandle(api, api.clCreateKernel(program, name.c_str(), &status));
  check(status, "clCreateKernel");
  held_.resize(query<cl_uint>(api.clGetKernelInfo, handle_.get(), CL_KERNEL_NUM_ARGS));
}

bool OpenClKernel::takesMemory(size_t argument) const {
  const auto space = query<cl_kernel_arg_address_qualifier>(api_->clGetKernelArgInfo, handle_.get(),
                                                            static_cast<cl_uint>(argument),
                                                            CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  return space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
}

OpenClKernel::Identity OpenClKernel::identityOf(const DeviceArgument& argument) {
  if (const auto* bytes = std::get_if<std::string>(&argument)) {
    // A longer value may be a handle that the driver has since given to another object.
    uint32_t word = 0;
    if (bytes->size() != sizeof word) return {};
    std::memcpy(&word, bytes->data(), sizeof word);
    return {Identity::Kind::Word, word};
  }
  if (const auto* local = std::get_if<LocalBytes>(&argument))
    return {Identity::Kind::LocalBytes, local->size};
  const OpenClMemory* memory = memoryIn(argument);
  return {Identity::Kind::Memory, memory ? memory->serial() : 0};
}

void OpenClKernel::setArgument(cl_uint index, const DeviceArgument& argument) const {
  const auto set = [&](size_t size, const void* value) {
    check(api_->clSetKernelArg(handle_.get(), index, size, value), "clSetKernelArg");
  };
  if (const auto* bytes = std::get_if<std::string>(&argument))
    return set(bytes->size(), bytes->data());
  if (const auto* local = std::get_if<LocalBytes>(&argument)) return set(local->size, nullptr);
  const OpenClMemory* memory = memoryIn(argument);
  cl_mem handle = memory ? memory->get() : nullptr;
  set(sizeof(cl_mem), static_cast<const void*>(&handle));
}

cl_kernel OpenClKernel::withArguments(const DeviceArguments& arguments) {
  // Otherwise a missing argument would keep its value from the launch before.
  if (arguments.size() != held_.size()) {
    throw DriverError(
        formatted("the kernel takes {} arguments, not {}", held_.size(), arguments.size()));
  }
  for (cl_uint index = 0; const DeviceArgument& argument : arguments) {
    const Identity identity = identityOf(argument);
    Identity& held = held_[index];
    if (identity != held || identity.kind == Identity::Kind::Unknown) {
      // If the driver refuses the value, nobody knows what it holds.
      held = {};
      setArgument(index, argument);
      held = identity;
    }
    ++index;
  }
  return handle_.get();
}

OpenClDevice::OpenClDevice(const Api& api, ContextHandle context, cl_device_id device)
    : api_(&api),
      context_(std::move(context)),
      device_(device),
      info_(describeDevice(api, device)) {
  if (info_.isCpu) cores_ = physicalCores(info_.unitLimit);
}

uint32_t OpenClDevice::clusterOf(uint32_t unit) const {
  if (unit < cores_.size()) return cores_[unit];
  // Two SMs form a TPC.
  return info_.target.architecture == Architecture::Nvidia ? unit / 2 : unit;
}

// Partitions are runs of consecutive units, and must not share a cluster. Where the threads of a
// core are numbered far apart, that leaves the second threads unused.
uint32_t OpenClDevice::partitionSize() const {
  for (uint32_t size = info_.units / 2; size > 0; --size) {
    std::vector<uint32_t> first(size);
    for (uint32_t unit = 0; unit < size; ++unit) first[unit] = clusterOf(unit);
    bool shared = false;
    for (uint32_t unit = size; unit < 2 * size; ++unit)
      shared |= std::ranges::count(first, clusterOf(unit)) != 0;
    if (!shared) return size;
  }
  return 0;
}

bool OpenClDevice::hasPartitions() {
  if (hasPartitions_) return *hasPartitions_;
  hasPartitions_ = false;
  // Partitions of the program's own sub-device would not start at unit 0.
  if (query<cl_uint>(api_->clGetDeviceInfo, device_, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) < 2 ||
      query<cl_device_id>(api_->clGetDeviceInfo, device_, CL_DEVICE_PARENT_DEVICE) ||
      partitionSize() == 0) {
    return false;
  }
  try {
    partitions_ = subDevicesOf(*api_, device_, partitionSize());
    // Not every driver lets a context use sub-devices that it was not created with.
    createPartitionQueues();
  } catch (const DriverError&) {
    return false;
  }
  return *(hasPartitions_ = true);
}

std::array<QueueHandle, 2> OpenClDevice::createPartitionQueues() {
  return {createQueueOn(partitions_[0]), createQueueOn(partitions_[1])};
}

std::shared_ptr<Memory> OpenClDevice::allocate(size_t size, std::span<const std::byte> contents) {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents.empty() ? 0 : CL_MEM_COPY_HOST_PTR);
  void* source = contents.empty() ? nullptr : const_cast<std::byte*>(contents.data());
  cl_int status = CL_SUCCESS;
  MemoryHandle handle(*api_, api_->clCreateBuffer(context_.get(), flags, size, source, &status));
  check(status, "clCreateBuffer");
  return std::make_shared<OpenClMemory>(*api_, std::move(handle));
}

std::shared_ptr<Memory> OpenClDevice::allocateHostVisible(size_t size) {
  // Without atomics, writes need not show before the kernel ends.
  constexpr cl_device_svm_capabilities kNeeded =
      CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;
  const auto offered =
      query<cl_device_svm_capabilities>(api_->clGetDeviceInfo, device_, CL_DEVICE_SVM_CAPABILITIES);
  if ((offered & kNeeded) != kNeeded || !api_->clSVMAlloc) return nullptr;
  void* bytes = api_->clSVMAlloc(
      context_.get(), CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, size,
      0);
  if (!bytes) throw DriverError(formatted("clSVMAlloc gave no {} bytes", size));
  std::shared_ptr<void> storage(
      bytes, [api = api_, context = context_](void* own) { api->clSVMFree(context.get(), own); });
  // A buffer on shared memory takes that as its storage, and passes for any other buffer.
  cl_int status = CL_SUCCESS;
  MemoryHandle handle(
      *api_, api_->clCreateBuffer(context_.get(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, size,
                                  bytes, &status));
  check(status, "clCreateBuffer");
  return std::make_shared<OpenClMemory>(*api_, std::move(handle), std::move(storage));
}

QueueHandle OpenClDevice::createQueueOn(cl_device_id device) const {
  cl_int status = CL_SUCCESS;
  QueueHandle queue(*api_, api_->clCreateCommandQueue(context_.get(), device, 0, &status));
  check(status, "clCreateCommandQueue");
  return queue;
}

std::unique_ptr<Queue> OpenClDevice::createQueue() {
  return std::make_unique<OpenClQueue>(shared_from_this(), createQueueOn(device_));
}

std::shared_ptr<Memory> OpenClDevice::adoptMemory(void* handle) {
  return std::make_shared<OpenClMemory>(*api_,
                                        MemoryHandle::retain(*api_, static_cast<cl_mem>(handle)));
}

std::unique_ptr<Queue> OpenClDevice::adoptQueue(void* handle) {
  return std::make_unique<OpenClQueue>(
      shared_from_this(), QueueHandle::retain(*api_, static_cast<cl_command_queue>(handle)));
}

ProgramHandle OpenClDevice::finishBuild(ProgramHandle program,
                                        const std::vector<std::string>& options) const {
  const std::string line = join(options, " ");
  const cl_int status =
      api_->clBuildProgram(program.get(), 1, &device_, line.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw DriverError(
        queryText(api_->clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "clBuildProgram");
  return program;
}

std::unique_ptr<DeviceProgram> OpenClDevice::build(const std::string& code,
                                                   const std::vector<std::string>& options) {
  const char* text = code.c_str();
  cl_int status = CL_SUCCESS;
  ProgramHandle program(
      *api_, api_->clCreateProgramWithSource(context_.get(), 1, &text, nullptr, &status));
  check(status, "clCreateProgramWithSource");
  // Some drivers print their warnings on the program's stderr.
  std::vector<std::string> quiet = options;
  quiet.emplace_back("-w");
  return std::make_unique<OpenClProgram>(*api_, finishBuild(std::move(program), quiet));
}

// Some programs build one source again and again, and PoCL loses memory at each load.
std::unique_ptr<DeviceProgram> OpenClDevice::load(const std::string& binary,
                                                  const std::vector<std::string>& options) {
  constexpr size_t kMostKept = 8;
  const std::string key = digest({binary, join(options, " ")});
  {
    const std::scoped_lock lock(loaded_->mutex);
    for (const auto& [known, program] : loaded_->programs) {
      if (known == key) return std::make_unique<OpenClProgram>(*api_, program);
    }
  }
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  cl_int status = CL_SUCCESS;
  ProgramHandle program(*api_, api_->clCreateProgramWithBinary(context_.get(), 1, &device_, &size,
                                                               &bytes, nullptr, &status));
  check(status, "clCreateProgramWithBinary");
  program = finishBuild(std::move(program), options);
  if (query<size_t>(api_->clGetProgramBuildInfo, program.get(), device_,
                    CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE) == 0) {
    const std::scoped_lock lock(loaded_->mutex);
    loaded_->programs.emplace_front(key, program);
    loaded_->programs.resize(std::min(loaded_->programs.size(), kMostKept));
  }
  return std::make_unique<OpenClProgram>(*api_, std::move(program));
}

std::shared_ptr<Device> deviceOfQueue(void* queue) {
  const Api& api = programsApi();
  auto* handle = static_cast<cl_command_queue>(queue);
  auto* context = query<cl_context>(api.clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT);
  if (!context) throw UsageError("that is not an OpenCL command queue");
  return std::make_shared<OpenClDevice>(
      api, ContextHandle::retain(api, context),
      query<cl_device_id>(api.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE));
}

std::vector<AvailableDevice> availableDevices() {
  const Api& api = systemApi();
  constexpr cl_uint kMost = 64;
  std::vector<cl_platform_id> platforms(kMost);
  cl_uint count = 0;
  if (api.clGetPlatformIDs(kMost, platforms.data(), &count) != CL_SUCCESS) count = 0;
  platforms.resize(std::min(count, kMost));
  std::vector<AvailableDevice> available;
  for (cl_platform_id platform : platforms) {
    std::vector<cl_device_id> devices(kMost);
    if (api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count) !=
        CL_SUCCESS)
      continue;
    devices.resize(std::min(count, kMost));
    for (cl_device_id device : devices) {
      available.push_back(
          {describeDevice(api, device), [&api, device] { return openInOwnContext(api, device); }});
    }
  }
  if (available.empty()) {
    throw UsageError(
        "there is no OpenCL device; install your GPU's driver, or pocl-opencl-icd for the CPU");
  }
  return available;
}

}  // namespace twofold::opencl
