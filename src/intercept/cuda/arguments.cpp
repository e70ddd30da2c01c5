#include "intercept/cuda/arguments.h"

#include <algorithm>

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

class Resolver {
 public:
  Resolver(Interceptor& state, const ContextEntry& context, const LaunchCall& call,
           KernelInContext& kernel)
      : state_(&state), device_(context.device.get()), call_(&call), kernel_(&kernel) {}

  std::string parameter(size_t index, size_t size) const {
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

  CUdeviceptr variable(const std::string& symbol) const {
    CUdeviceptr& address = kernel_->variables[symbol];
    if (address != 0) return address;
    const Api& api = state_->api;
    const ModuleEntry& module = *state_->kernelFor(call_->kernel).module;
    size_t size = 0;
    const CUresult status =
        module.isLibrary
            ? api.cuLibraryGetGlobal(&address, &size, static_cast<CUlibrary>(module.handle),
                                     symbol.c_str())
            : api.cuModuleGetGlobal(&address, &size, static_cast<CUmodule>(module.handle),
                                    symbol.c_str());
    if (status != CUDA_SUCCESS) {
      address = 0;
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          formatted("the driver does not find its variable {}", symbol));
    }
    state_->memory.addVariable(device_->context(), device_->handle(), module.handle,
                               {address, size});
    return address;
  }

  LaunchArgument pointer(CUdeviceptr value) const {
    const MemoryEntry* entry = state_->memory.pointedToBy(value);
    if (!entry) {
      requireNumber(value);
      return {std::make_shared<CudaMemory>(value)};
    }
    if (entry->device != device_->handle())
      throw Unprotectable(ReasonCode::UnsupportedMemory, "it uses another device's memory");
    return {value == entry->address() ? entry->memory
                                      : entry->memory->view(value - entry->address(), 0),
            entry->whole(), entry->memory};
  }

  void addAllInReach(std::vector<LaunchArgument>& arguments) const {
    const size_t own = arguments.size();
    for (const auto& [address, entry] : state_->memory.entries()) {
      const auto isListed = [&](const LaunchArgument& argument) {
        return argument.surrounding == entry.memory;
      };
      if (entry.module || std::ranges::any_of(std::span(arguments).first(own), isListed)) continue;
      if (entry.device == device_->handle()) {
        arguments.push_back({entry.memory, entry.whole(), entry.memory});
      } else if (state_->memory.heap()->allowsAccess(entry.device, device_->handle())) {
        throw Unprotectable(ReasonCode::UnsupportedMemory,
                            "it follows pointers in memory, which may lead to another device's");
      }
    }
  }

 private:
  void requireNumber(CUdeviceptr value) const {
    if (value < kLowestAddress || value >= kHighestAddress) return;
    if (state_->memory.isInHeap(value))
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it gets a pointer that lies outside every allocation");
    const Api& api = state_->api;
    unsigned type = 0;
    if (api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, value) != CUDA_SUCCESS) {
      if (device_->attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == 0) return;
      type = CU_MEMORYTYPE_HOST;
    }
    unsigned managed = 0;
    api.cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, value);
    const char* kind =
        type == CU_MEMORYTYPE_HOST
            ? "mapped host memory"
            : "memory that is shared, belongs to a graph or was mapped by the program";
    throw Unprotectable(
        ReasonCode::UnsupportedMemory,
        formatted("it uses {}; only memory from cudaMalloc and its like has a mirror",
                  managed != 0 ? "managed memory" : kind));
  }

  Interceptor* state_;
  const CudaDevice* device_;
  const LaunchCall* call_;
  KernelInContext* kernel_;
};

}  // namespace

std::vector<LaunchArgument> argumentsOf(Interceptor& state, const ContextEntry& context,
                                        const LaunchCall& call, KernelInContext& kernel,
                                        const KernelManifest& manifest) {
  const Resolver resolver(state, context, call, kernel);
  std::vector<LaunchArgument> arguments;
  arguments.reserve(manifest.arguments.size());
  for (const ArgumentInfo& info : manifest.arguments) {
    const AddressSource& source = info.source;
    if (info.kind == ArgumentKind::Value) {
      arguments.push_back({resolver.parameter(arguments.size(), info.bytes)});
    } else if (!source.symbol.empty()) {
      arguments.push_back(resolver.pointer(resolver.variable(source.symbol)));
    } else {
      CUdeviceptr value = 0;
      std::get<std::string>(arguments.at(source.parameter).value)
          .copy(reinterpret_cast<char*>(&value), sizeof value, source.offset);
      arguments.push_back(resolver.pointer(value));
    }
  }
  if (manifest.followsPointers) resolver.addAllInReach(arguments);
  return arguments;
}

}  // namespace twofold::cuda
