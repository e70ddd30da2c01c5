#include "device/cuda/program.h"

#include "device/group_size.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold::cuda {

namespace {

// Empty if it has nothing to say.
std::string assemblerLog(const Api& api, const std::string& ptx) {
  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers as pointers
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  if (api.cuModuleLoadDataEx(&module, ptx.c_str(), options.size(), options.data(), values.data()) ==
      CUDA_SUCCESS) {
    api.cuModuleUnload(module);
  }
  return log.data();
}

}  // namespace

// cuLinkComplete would give a cubin to keep, but of relocatable code, which is slower.
CudaProgram::CudaProgram(std::shared_ptr<CudaDevice> device, const std::string& ptx)
    : device_(std::move(device)) {
  const Api& api = device_->api();
  const CurrentContext current = device_->enter();
  CUlibrary library = nullptr;
  CUresult status =
      api.cuLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (status == CUDA_SUCCESS) {
    library_ = {library, [owner = device_](CUlibrary unused) { owner->release(unused); }};
    CUmodule assembled = nullptr;
    status = api.cuLibraryGetModule(&assembled, library);
  }
  if (status == CUDA_SUCCESS) return;
  if (const std::string log = assemblerLog(api, ptx); !log.empty()) throw DriverError(log);
  api.check(status, "loading PTX");
}

CudaKernel::CudaKernel(std::shared_ptr<CudaDevice> device, Owned<CUlibrary> library,
                       const std::string& name)
    : device_(std::move(device)), library_(std::move(library)) {
  const Api& api = device_->api();
  const CurrentContext current = device_->enter();
  // The driver may load it only now, and wait for the device to do so.
  const Unlocked unlocked;
  api.check(api.cuLibraryGetKernel(&handle_, library_.get(), name.c_str()), "cuLibraryGetKernel");
  api.check(api.cuKernelGetFunction(&function_, handle_), "cuKernelGetFunction");
  size_t offset = 0;
  size_t size = 0;
  while (api.cuFuncGetParamInfo(function_, parameterSizes_.size(), &offset, &size) ==
         CUDA_SUCCESS) {
    parameterSizes_.push_back(size);
  }
}

void CudaKernel::allowSharedBytes(size_t bytes) {
  if (bytes <= allowedSharedBytes_) return;
  const Api& api = device_->api();
  api.check(api.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     static_cast<int>(bytes), handle_, device_->handle()),
            "allowing its shared memory");
  allowedSharedBytes_ = bytes;
}

std::optional<size_t> CudaKernel::groupsPerUnit(size_t groupSize, size_t sharedBytes) {
  const Api& api = device_->api();
  const CurrentContext current = device_->enter();
  allowSharedBytes(sharedBytes);
  int groups = 0;
  api.check(api.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &groups, function_, static_cast<int>(groupSize), sharedBytes),
            "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  return groups;
}

void CudaKernel::launch(const DeviceArguments& arguments, const Grid& grid, CUstream stream) {
  const Api& api = device_->api();
  if (arguments.size() != parameterSizes_.size()) {
    throw DriverError(formatted("the kernel takes {} arguments, not {}", parameterSizes_.size(),
                                arguments.size()));
  }
  std::vector<CUdeviceptr> addresses(arguments.size());
  std::vector<void*> parameters(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    size_t size = 0;
    if (const auto* bytes = std::get_if<std::string>(&arguments[index])) {
      parameters[index] = const_cast<char*>(bytes->data());
      size = bytes->size();
    } else if (const auto* memory = std::get_if<std::shared_ptr<Memory>>(&arguments[index])) {
      addresses[index] = *memory ? (*memory)->address() : 0;
      parameters[index] = &addresses[index];
      size = sizeof(CUdeviceptr);
    }
    if (size != parameterSizes_[index]) {
      throw DriverError(
          formatted("argument {} has {} bytes, not {}", index, size, parameterSizes_[index]));
    }
  }
  allowSharedBytes(grid.sharedBytes);
  const Extent local = grid.local ? *grid.local : chooseGroupSize(grid.global, device_->info());
  std::array<unsigned, 3> blocks{};
  std::array<unsigned, 3> threads{};
  for (size_t axis = 0; axis < 3; ++axis) {
    const size_t size = local.at(axis);
    if (size == 0 || size > UINT32_MAX || grid.global.at(axis) % size != 0 ||
        grid.global.at(axis) / size > UINT32_MAX || grid.offset.at(axis) != 0) {
      throw DriverError("CUDA cannot launch such a grid");
    }
    threads.at(axis) = static_cast<unsigned>(size);
    blocks.at(axis) = static_cast<unsigned>(grid.global.at(axis) / size);
  }
  // The driver waits here if its queue is full.
  const Unlocked unlocked;
  if (grid.startsEarly) {
    CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            .value = {.programmaticStreamSerializationAllowed = 1}};
    const CUlaunchConfig config{blocks[0],
                                blocks[1],
                                blocks[2],
                                threads[0],
                                threads[1],
                                threads[2],
                                static_cast<unsigned>(grid.sharedBytes),
                                stream,
                                &early,
                                1};
    return api.check(api.cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(handle_),
                                          parameters.data(), nullptr),
                     "cuLaunchKernelEx");
  }
  api.check(api.cuLaunchKernel(reinterpret_cast<CUfunction>(handle_), blocks[0], blocks[1],
                               blocks[2], threads[0], threads[1], threads[2],
                               static_cast<unsigned>(grid.sharedBytes), stream, parameters.data(),
                               nullptr),
            "cuLaunchKernel");
}

}  // namespace twofold::cuda
