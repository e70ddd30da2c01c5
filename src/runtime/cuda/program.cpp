#include "runtime/cuda/program.h"

#include "runtime/chunking.h"
#include "support/text.h"

namespace twofold::cuda {

std::string assemble(const CudaDevice& device, const std::string& ptx) {
  const Api& api = device.api();
  const CurrentContext current = device.enter();
  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers as pointers
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUlinkState state = nullptr;
  api.check(api.cuLinkCreate(options.size(), options.data(), values.data(), &state),
            "cuLinkCreate");
  const Owned<CUlinkState> link(state, api.cuLinkDestroy);
  void* cubin = nullptr;
  size_t size = 0;
  CUresult status = api.cuLinkAddData(state, CU_JIT_INPUT_PTX, const_cast<char*>(ptx.c_str()),
                                      ptx.size() + 1, "twofold", 0, nullptr, nullptr);
  if (status == CUDA_SUCCESS) status = api.cuLinkComplete(state, &cubin, &size);
  if (status != CUDA_SUCCESS && log[0] != '\0') throw DriverError(log.data());
  api.check(status, "assembling PTX");
  return {static_cast<const char*>(cubin), size};
}

CudaProgram::CudaProgram(std::shared_ptr<CudaDevice> device, std::string cubin)
    : device_(std::move(device)), cubin_(std::move(cubin)) {
  const Api& api = device_->api();
  CUlibrary library = nullptr;
  api.check(
      api.cuLibraryLoadData(&library, cubin_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "cuLibraryLoadData");
  library_ = {library, api.cuLibraryUnload};
}

CudaKernel::CudaKernel(std::shared_ptr<CudaDevice> device, Owned<CUlibrary> library,
                       const std::string& name)
    : device_(std::move(device)), library_(std::move(library)) {
  const Api& api = device_->api();
  const CurrentContext current = device_->enter();
  api.check(api.cuLibraryGetKernel(&handle_, library_.get(), name.c_str()), "cuLibraryGetKernel");
  api.check(api.cuKernelGetFunction(&function_, handle_), "cuKernelGetFunction");
  size_t offset = 0;
  size_t size = 0;
  while (api.cuFuncGetParamInfo(function_, parameterSizes_.size(), &offset, &size) ==
         CUDA_SUCCESS) {
    parameterSizes_.push_back(size);
  }
  addresses_.resize(parameterSizes_.size());
  parameters_.resize(parameterSizes_.size());
}

void CudaKernel::launch(const DeviceArguments& arguments, const Grid& grid, CUstream stream) {
  const Api& api = device_->api();
  if (arguments.size() != parameters_.size()) {
    throw DriverError(
        formatted("the kernel takes {} arguments, not {}", parameters_.size(), arguments.size()));
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    size_t size = 0;
    if (const auto* bytes = std::get_if<std::string>(&arguments[index])) {
      parameters_[index] = const_cast<char*>(bytes->data());
      size = bytes->size();
    } else if (const auto* memory = std::get_if<std::shared_ptr<Memory>>(&arguments[index])) {
      addresses_[index] = *memory ? (*memory)->address() : 0;
      parameters_[index] = &addresses_[index];
      size = sizeof(CUdeviceptr);
    }
    if (size != parameterSizes_[index]) {
      throw DriverError(
          formatted("argument {} has {} bytes, not {}", index, size, parameterSizes_[index]));
    }
  }
  if (grid.sharedBytes > allowedSharedBytes_) {
    api.check(
        api.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                 static_cast<int>(grid.sharedBytes), handle_, device_->handle()),
        "allowing its shared memory");
    allowedSharedBytes_ = grid.sharedBytes;
  }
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
  api.check(api.cuLaunchKernel(reinterpret_cast<CUfunction>(handle_), blocks[0], blocks[1],
                               blocks[2], threads[0], threads[1], threads[2],
                               static_cast<unsigned>(grid.sharedBytes), stream, parameters_.data(),
                               nullptr),
            "cuLaunchKernel");
}

}  // namespace twofold::cuda
