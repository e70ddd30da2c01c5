// Keeps track of where each kernel and variable came from. The program loads its own modules as
// always, so it gets the driver's own errors.
#include <algorithm>

#include "intercept/cuda/interceptor.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

template <class Handle, class... Image>
CUresult adopt(CUresult status, Handle* handle, const Image&... image) {
  if (status != CUDA_SUCCESS) return status;
  constexpr bool kIsLibrary = std::is_same_v<Handle, CUlibrary>;
  // Outside the lock, since it may copy a large image.
  auto entry = std::make_shared<ModuleEntry>(
      ModuleEntry{*handle, kIsLibrary, nullptr, ModuleImage(image...)});
  const Locked state;
  const std::shared_ptr<ContextEntry> context = kIsLibrary ? nullptr : state->currentContext();
  entry->context = context ? context->device->context() : nullptr;
  state->modules[*handle] = std::move(entry);
  return status;
}

std::filesystem::path pathOf(const char* name) { return name ? name : ""; }

CUresult loadLibrary(Next<PFN_cuLibraryLoadData_v12000> next, CUlibrary* library, const void* image,
                     CUjit_option* jitOptions, void** jitValues, unsigned jitCount,
                     CUlibraryOption* options, void** values, unsigned count) {
  const CUresult status =
      next(library, image, jitOptions, jitValues, jitCount, options, values, count);
  bool staysLoaded = false;
  for (unsigned index = 0; status == CUDA_SUCCESS && index < count; ++index) {
    staysLoaded |= options[index] == CU_LIBRARY_BINARY_IS_PRESERVED && values && values[index];
  }
  return adopt(status, library, image, staysLoaded);
}

std::shared_ptr<ModuleEntry> moduleOf(const Interceptor& state, const void* handle) {
  const auto found = state.modules.find(handle);
  return found != state.modules.end() ? found->second : nullptr;
}

void noteKernel(Interceptor& state, const void* handle, const std::shared_ptr<ModuleEntry>& module,
                std::string_view symbol, bool isContextFree) {
  KernelEntry& known = state.kernels[handle];
  // Programs ask again and again; what launches have found out must stay.
  if (known.module == module && known.symbol == symbol) return;
  if (!known.contexts.empty()) state.noteChange();
  known = {module, std::string(symbol), isContextFree};
}

constexpr auto kGetKernel = [](auto next, auto* kernel, auto module, const char* symbol) {
  const CUresult status = next(kernel, module, symbol);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  noteKernel(*state, *kernel, moduleOf(*state, module), symbol,
             std::is_same_v<decltype(module), CUlibrary>);
  return status;
};

constexpr auto kGetVariable = [](auto next, CUdeviceptr* address, size_t* size, auto module,
                                 const char* symbol) {
  const CUresult status = next(address, size, module, symbol);
  CUdeviceptr start = 0;
  size_t bytes = 0;
  if (status != CUDA_SUCCESS || next(&start, &bytes, module, symbol) != CUDA_SUCCESS) return status;
  const Locked state;
  const std::shared_ptr<ModuleEntry> owner = moduleOf(*state, module);
  if (const auto context = state->currentContext();
      context && owner && !state->memory.entries().contains(start)) {
    state->memory.addVariable(context->device->context(), context->device->handle(), owner->handle,
                              {start, bytes});
    state->noteChange();
  }
  return status;
};

constexpr auto kUnload = [](auto next, auto module) {
  const Locked state;
  // A launch that is run again needs the module's variables.
  std::set<CUcontext> users;
  for (const auto& [handle, kernel] : state->kernels) {
    if (!kernel.module || kernel.module->handle != module) continue;
    for (const auto& [context, launched] : kernel.contexts) users.insert(context);
  }
  for (const auto& [address, entry] : state->memory.entries()) {
    if (entry.module == module) users.insert(entry.context);
  }
  state->settleAll(
      [&](const ContextEntry& context) { return users.contains(context.device->context()); });
  // A replay would need its code.
  const bool ranUnchanged = std::ranges::any_of(state->kernels, [&](const auto& row) {
    return row.second.module && row.second.module->handle == module &&
           std::ranges::any_of(row.second.contexts,
                               [](const auto& use) { return use.second->unchanged != nullptr; });
  });
  for (const auto& route : state->routes.all()) {
    if (!ranUnchanged) break;
    route->settle();
    route->synchronize();
  }
  if (state->watch) state->watch->beforeUnloading(module);
  // First, since another thread may get its handle as soon as the driver is done.
  state->forgetModule(module);
  const Unlocked unlocked;
  return next(module);
};

}  // namespace

void hookModules(Hooks& hooks) {
  constexpr auto kLoadData = [](auto next, CUmodule* module, const void* image, auto... options) {
    return adopt(next(module, image, options...), module, image, false);
  };
  constexpr auto kLoadFile = [](auto next, auto* module, const char* name, auto... options) {
    return adopt(next(module, name, options...), module, pathOf(name));
  };
  hooks.on_cuModuleLoadData = kLoadData;
  hooks.on_cuModuleLoadDataEx = kLoadData;
  hooks.on_cuModuleLoadFatBinary = kLoadData;
  hooks.on_cuModuleLoad = kLoadFile;
  hooks.on_cuLibraryLoadFromFile = kLoadFile;
  hooks.on_cuLibraryLoadData = loadLibrary;
  hooks.on_cuModuleUnload = kUnload;
  hooks.on_cuLibraryUnload = kUnload;
  hooks.on_cuModuleGetFunction = kGetKernel;
  hooks.on_cuLibraryGetKernel = kGetKernel;
  hooks.on_cuModuleGetGlobal_v2 = kGetVariable;
  hooks.on_cuLibraryGetGlobal = kGetVariable;
  hooks.on_cuLibraryGetModule = [](auto next, CUmodule* module, CUlibrary library) {
    const CUresult status = next(module, library);
    const Locked state;
    if (const auto entry = moduleOf(*state, library); entry && status == CUDA_SUCCESS) {
      state->modules[*module] = entry;
    }
    return status;
  };
  hooks.on_cuKernelGetFunction = [](auto next, CUfunction* function, CUkernel kernel) {
    const CUresult status = next(function, kernel);
    if (status != CUDA_SUCCESS) return status;
    const Locked state;
    const KernelEntry& source = state->kernelFor(reinterpret_cast<CUfunction>(kernel));
    noteKernel(*state, *function, source.module, source.symbol, false);
    return status;
  };
}

}  // namespace twofold::cuda
