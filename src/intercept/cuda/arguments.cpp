#include "intercept/cuda/arguments.h"

#include <algorithm>
#include <cstring>

#include "intercept/cuda/textures.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

constexpr const char* kInvalid = "its parameters are not valid";
// Numbers outside these are no addresses.
constexpr CUdeviceptr kLowestAddress = CUdeviceptr{1} << 24;
constexpr CUdeviceptr kHighestAddress = CUdeviceptr{1} << 57;

// A launch can also give all its parameters as one block of bytes.
std::string_view packedParameters(void** extra) {
  const char* bytes = nullptr;
  const size_t* size = nullptr;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) bytes = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const size_t*>(extra[1]);
  }
  return bytes && size ? std::string_view(bytes, *size) : std::string_view();
}

bool isMappedOrManaged(const Api& api, CUdeviceptr address) {
  unsigned type = 0;
  unsigned managed = 0;
  if (api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS)
    return false;
  api.cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  return type == CU_MEMORYTYPE_HOST || managed != 0;
}

}  // namespace

std::string CallPointers::parameter(size_t index, size_t size) {
  if (call_->parameters && !call_->extra && call_->parameters[index]) {
    return {static_cast<const char*>(call_->parameters[index]), size};
  }
  const std::string_view packed = packedParameters(call_->parameters ? nullptr : call_->extra);
  size_t offset = 0;
  if (state_->api.cuFuncGetParamInfo(kernel_->function, index, &offset, &size) != CUDA_SUCCESS ||
      offset + size > packed.size()) {
    throw Unprotectable(ReasonCode::InvalidLaunch, kInvalid);
  }
  return std::string(packed.substr(offset, size));
}

uint64_t CallPointers::variable(const std::string& symbol) {
  CUdeviceptr& address = kernel_->variables[symbol];
  if (address != 0) return address;
  const Api& api = state_->api;
  const ModuleEntry& module = *kernel_->module;
  size_t size = 0;
  const CUresult status =
      module.isLibrary ? api.cuLibraryGetGlobal(
                             &address, &size, static_cast<CUlibrary>(module.handle), symbol.c_str())
                       : api.cuModuleGetGlobal(
                             &address, &size, static_cast<CUmodule>(module.handle), symbol.c_str());
  if (status != CUDA_SUCCESS) {
    address = 0;
    throw Unprotectable(ReasonCode::UnsupportedMemory,
                        formatted("the driver does not find its variable {}", symbol));
  }
  state_->memory.addVariable(device_->context(), device_->handle(), module.handle, {address, size});
  state_->noteChange();
  return address;
}

LaunchArgument CallPointers::pointer(uint64_t address, const ArgumentInfo& use) {
  if (use.kind == ArgumentKind::Image) return textureOrSurface(address, use.written);
  const MemoryEntry* entry = state_->memory.pointedToBy(address);
  if (!entry) {
    if (std::optional<LaunchArgument> shared = sharedWithHost(address)) return std::move(*shared);
    requireNumber(address);
    return {std::make_shared<CudaMemory>(address)};
  }
  if (entry->device != device_->handle())
    throw Unprotectable(ReasonCode::UnsupportedMemory, "it uses another device's memory");
  if (const std::optional<Reason> why = entry->whyNotForRewritten()) throw Unprotectable(*why);
  return pointerInto(entry->allocation, entry->memory, address - entry->address());
}

// Both replicas read the one copy, so the launch must not also write it.
LaunchArgument CallPointers::textureOrSurface(uint64_t handle, bool isWritten) {
  LaunchArgument argument{.isUntracked = true};
  for (const TextureMemory& memory : memoryBehind(device_->context(), handle)) {
    if (memory.array) {
      const auto [row, isNew] = arrays_.try_emplace(memory.array, isWritten);
      if (!isNew && row->second != isWritten) {
        throw Unprotectable(ReasonCode::UnsupportedMemory,
                            "it reads and writes one array, which has no mirror");
      }
    } else if (!isWritten) {
      argument = pointer(memory.linear, {});
    }
  }
  argument.value = std::make_shared<CudaMemory>(handle);
  return argument;
}

// The launch takes its verdict at once, so nothing about this memory needs to be remembered.
std::optional<LaunchArgument> CallPointers::sharedWithHost(CUdeviceptr address) {
  if (address < kLowestAddress || address >= kHighestAddress) return std::nullopt;
  const Api& api = state_->api;
  CUdeviceptr start = 0;
  size_t size = 0;
  if (!isMappedOrManaged(api, address) ||
      api.cuMemGetAddressRange(&start, &size, address) != CUDA_SUCCESS || address - start >= size)
    return std::nullopt;
  std::shared_ptr<Allocation>& allocation = onHost_[start];
  if (!allocation) allocation = std::make_shared<Allocation>(size, start);
  LaunchArgument argument = pointerInto(
      allocation, std::make_shared<CudaMemory>(ByteRange{start, size}), address - start);
  argument.isSharedWithHost = true;
  return argument;
}

std::vector<LaunchArgument> CallPointers::allInReach() {
  std::vector<LaunchArgument> all;
  for (const auto& [address, entry] : state_->memory.entries()) {
    if (entry.module || !state_->memory.isInReach(entry, device_->handle())) continue;
    if (entry.device != device_->handle()) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it follows pointers in memory, which may lead to another device's");
    }
    if (const std::optional<Reason> why = entry.whyNotForRewritten()) throw Unprotectable(*why);
    all.push_back(pointerInto(entry.allocation, entry.memory, 0));
  }
  return all;
}

void CallPointers::requireNumber(CUdeviceptr value) const {
  if (value < kLowestAddress || value >= kHighestAddress) return;
  if (state_->memory.isInHeap(value))
    throw Unprotectable(ReasonCode::UnsupportedMemory,
                        "it gets a pointer that lies outside every allocation");
  if (const std::optional<Reason> why = state_->memory.whyNoMirrorAt(value))
    throw Unprotectable(*why);
  if (device_->attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0) {
    throw Unprotectable(
        ReasonCode::UnsupportedMemory,
        "it uses mapped host memory; only memory from cudaMalloc and its like has a mirror");
  }
}

bool getsHostMemory(const Interceptor& state, const LaunchCall& call,
                    const KernelInContext& kernel) {
  const auto isOnHost = [&](const char* bytes) {
    CUdeviceptr value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return state.memory.mayBeOutside(value) && isMappedOrManaged(state.api, value);
  };
  const std::string_view packed = packedParameters(call.extra);
  size_t offset = 0;
  size_t size = 0;
  for (size_t index = 0;
       state.api.cuFuncGetParamInfo(kernel.function, index, &offset, &size) == CUDA_SUCCESS;
       ++index) {
    if (!call.parameters && offset + size > packed.size()) break;
    const char* bytes =
        call.parameters ? static_cast<const char*>(call.parameters[index]) : packed.data() + offset;
    for (size_t at = 0; at + sizeof(CUdeviceptr) <= size; at += sizeof(CUdeviceptr)) {
      if (isOnHost(bytes + at)) return true;
    }
  }
  return false;
}

}  // namespace twofold::cuda
