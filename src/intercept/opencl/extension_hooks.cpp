// Extension functions come by address and pass by the loader. Those that launch kernels, set their
// arguments or touch memory must not pass by Twofold too, nor may those that it does not know.
#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "device/opencl/functions.h"
#include "intercept/lookup.h"
#include "intercept/opencl/interceptor.h"
#include "intercept/opencl/unhooked_functions.h"
#include "intercept/opencl/unseen_work.h"

namespace twofold::opencl {
namespace {

// Each platform has its own function, so each needs its own wrapper.
constexpr size_t kMaxPlatforms = 8;

template <class Wrapper, class Result, class... Arguments>
void* wrap(Result (*original)(Arguments...)) {
  static std::array<std::atomic<Result (*)(Arguments...)>, kMaxPlatforms> originals;
  static constexpr auto kWrappers = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
    return std::array<Result (*)(Arguments...), kMaxPlatforms>{[](Arguments... arguments) {
      return guarded([&] { return Wrapper::call(originals[kSlot].load(), arguments...); });
    }...};
  }(std::make_index_sequence<kMaxPlatforms>());
  for (size_t slot = 0; slot < kMaxPlatforms; ++slot) {
    Result (*held)(Arguments...) = nullptr;
    if (originals.at(slot).compare_exchange_strong(held, original) || held == original) {
      return reinterpret_cast<void*>(kWrappers.at(slot));
    }
  }
  return nullptr;
}

// The queue that each command buffer was made for.
HandleTable<cl_command_buffer_khr, cl_command_queue>& commandBuffers() {
  static auto* table = new HandleTable<cl_command_buffer_khr, cl_command_queue>;
  return *table;
}

struct CreateCommandBuffer {
  static cl_command_buffer_khr call(auto original, cl_uint count, const cl_command_queue* queues,
                                    auto... rest) {
    cl_command_buffer_khr buffer = original(count, queues, rest...);
    if (buffer) commandBuffers().add(buffer, std::make_shared<cl_command_queue>(queues[0]));
    return buffer;
  }
};

struct EnqueueCommandBuffer {
  static cl_int call(auto original, cl_uint count, cl_command_queue* queues,
                     cl_command_buffer_khr buffer, auto... rest) {
    const auto recorded = commandBuffers().find(buffer);
    cl_command_queue queue = recorded ? *recorded : nullptr;
    return runOpaqueLaunch(count > 0 && queues ? queues[0] : queue, "(command buffer)",
                           {ReasonCode::UnsupportedLaunch,
                            "it was replayed from a command buffer; enqueue its kernels directly"},
                           [&] { return original(count, queues, buffer, rest...); });
  }
};

struct SetPointerArgument {
  static cl_int call(auto original, cl_kernel kernel, cl_uint index, const void* pointer) {
    forgetArgument(kernel, index);
    return original(kernel, index, pointer);
  }
};

struct SetExecutionInfo {
  static cl_int call(auto original, cl_kernel kernel, auto... rest) {
    if (const auto entry = interceptor().kernels.find(kernel)) entry->followsSharedPointers = true;
    return original(kernel, rest...);
  }
};

// The member of the table that has this name, if the layer replaces it.
std::optional<void*> hookIn(const Api& hooks, std::string_view wanted) {
#define TWOFOLD_MATCH(name, parameters) \
  if (wanted == #name) return reinterpret_cast<void*>(hooks.name);
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_MATCH)
#undef TWOFOLD_MATCH
  return std::nullopt;
}

void* wrapExtension(std::string_view wanted, void* function) {
  if (wanted == "clCreateCommandBufferKHR") {
    return wrap<CreateCommandBuffer>(
        reinterpret_cast<decltype(&clCreateCommandBufferKHR)>(function));
  }
  if (wanted == "clEnqueueCommandBufferKHR") {
    return wrap<EnqueueCommandBuffer>(
        reinterpret_cast<decltype(&clEnqueueCommandBufferKHR)>(function));
  }
  if (wanted == "clSetKernelExecInfoARM")
    return wrap<SetExecutionInfo>(reinterpret_cast<decltype(&clSetKernelExecInfo)>(function));
  // The others set an argument to an address.
  return wrap<SetPointerArgument>(reinterpret_cast<decltype(&clSetKernelArgSVMPointer)>(function));
}

// Some extensions, such as sharing with OpenGL, are also part of the loader.
void* substituteExtension(const char* name, void* function) {
  if (!function) return function;
  const std::optional<void*> hook = hookIn(interceptor().hooked, name);
  return hook ? *hook : wrapIfUnknown(name, function);
}

}  // namespace

void* wrapIfUnknown(const char* name, void* function) {
  const auto isIn = [&](const auto& list) { return std::ranges::find(list, name) != list.end(); };
  if (hookIn(Api{}, name) || isIn(kHarmlessFunctions)) return function;
  if (isIn(kWrappedExtensions)) return wrapExtension(name, function);
  return interpose(function, name, isIn(kMemoryCommands) ? runMemoryCommand : runUnseenWork);
}

void hookExtensions(Api& hooks) {
  hooks.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    return substituteExtension(name,
                               next().clGetExtensionFunctionAddressForPlatform(platform, name));
  };
  hooks.clGetExtensionFunctionAddress = [](const char* name) {
    return substituteExtension(name, next().clGetExtensionFunctionAddress(name));
  };
}

}  // namespace twofold::opencl
