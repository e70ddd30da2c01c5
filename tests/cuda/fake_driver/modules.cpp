// Modules, libraries, the linker, and the functions in them.
#include <cstring>

#include "cuda/fake_driver/code_image.h"
#include "cuda/fake_driver/driver.h"
#include "ptx/fatbin.h"
#include "ptx/linker.h"
#include "support/files.h"

using namespace fake;

struct CUlinkState_st {
  std::vector<std::string> inputs;
  std::string cubin;
};

namespace {

auto& links() {
  static auto* const instance = new Handles<CUlinkState_st>;
  return *instance;
}

CUmodule load(const void* image, CUcontext context) {
  return driver().modules.create(
      context->owner,
      std::make_unique<Program>(ptxOf(image), driver().memory, context->owner, context->device));
}

std::string fileAt(const char* path) {
  auto bytes = twofold::tryReadFile(&at(path));
  require(bytes.has_value(), CUDA_ERROR_FILE_NOT_FOUND);
  return std::move(*bytes);
}

/// Loads lazily.
CUmodule moduleOf(CUlibrary library, CUcontext context) {
  auto& modules = driver().libraries[library].modules;
  if (!modules.contains(context->owner)) {
    modules.emplace(context->owner, load(library->image.c_str(), context));
  }
  return modules.at(context->owner);
}

CUfunction functionIn(CUmodule module, const std::string& name) {
  auto& functions = driver().modules[module].functions;
  if (!functions.contains(name)) {
    const Kernel& kernel = module->program->kernel(name);
    functions[name] = driver().functions.create(
        module, &kernel, static_cast<int>(kSharedBytesPerBlock - kernel.sharedBytes));
  }
  return functions[name];
}

void giveVariable(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  const Extent variable = driver().modules[module].program->variable(&at(name));
  if (address != nullptr) *address = variable.start;
  if (bytes != nullptr) *bytes = variable.bytes;
}

CUfunc_st& functionOf(CUkernel kernel) {
  return fake::functionOf(&driver().kernels[kernel], &currentContext());
}

void giveParameter(const CUfunc_st& function, size_t index, size_t* offset, size_t* bytes) {
  require(index < function.kernel->parameters.size());
  at(offset) = function.kernel->parameters[index].start;
  if (bytes != nullptr) *bytes = function.kernel->parameters[index].bytes;
}

/// Those not listed are 0.
uint64_t attributeOf(const CUfunc_st& function, CUfunction_attribute attribute) {
  const Kernel& kernel = *function.kernel;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return kernel.maxThreads.value_or(kMaxThreadsPerBlock);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.sharedBytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel.program->syntax().smVersion;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return kArchitecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.maxDynamicSharedBytes;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return kernel.cluster.value_or(
          Dimensions{})[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    default: require(attribute < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

void setAttribute(CUfunc_st& function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    require(value >= 0 && value + function.kernel->sharedBytes <= kOptInSharedBytes);
    function.maxDynamicSharedBytes = value;
  } else {
    require(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ||
            attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  }
}

}  // namespace

CUfunc_st& fake::functionOf(void* handle, CUcontext context) {
  if (!driver().kernels.contains(handle)) {
    return driver().functions[static_cast<CUfunction>(handle)];
  }
  const CUkern_st& kernel = *static_cast<CUkernel>(handle);
  return *functionIn(moduleOf(kernel.library, context), kernel.name);
}

void fake::unloadModule(CUmodule module) {
  awaitBackground(driver().modules[module].context);
  Driver& all = driver();
  for (const auto& [name, function] : all.modules[module].functions)
    all.functions.destroy(function);
  for (CUlibrary library : all.libraries.select([](const auto&) { return true; })) {
    std::erase_if(library->modules, [&](const auto& entry) { return entry.second == module; });
  }
  all.modules.destroy(module);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return call([&] { at(module) = load(fileAt(path).c_str(), &currentContext()); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call([&] { at(module) = load(image, &currentContext()); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  const auto valueOf = [&](CUjit_option wanted) -> void* {
    const CUjit_option* found = std::find(options, options + count, wanted);
    return found != options + count ? values[found - options] : nullptr;
  };
  return call([&] {
    try {
      at(module) = load(image, &currentContext());
    } catch (const Failure& failure) {
      std::snprintf(static_cast<char*>(valueOf(CU_JIT_ERROR_LOG_BUFFER)),
                    reinterpret_cast<size_t>(valueOf(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)), "%s",
                    failure.message.c_str());
      throw;
    }
  });
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleUnload(CUmodule module) {
  return call([&] { unloadModule(module); });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return call([&] { at(mode) = CU_MODULE_LAZY_LOADING; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&] { at(function) = functionIn(module, &at(name)); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return call([&] { giveVariable(address, bytes, module, name); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return call([&] {
    require(image != nullptr);
    at(library) = driver().libraries.create(std::string(twofold::ptx::imageAt(image).bytes));
  });
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option*, void**,
                               unsigned, CUlibraryOption*, void**, unsigned) {
  return call([&] { at(library) = driver().libraries.create(fileAt(path)); });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return call([&] {
    const auto modules = driver().libraries[library].modules;
    for (const auto& [context, module] : modules) unloadModule(module);
    for (const auto& [name, kernel] : library->kernels) driver().kernels.destroy(kernel);
    driver().libraries.destroy(library);
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return call([&] {
    auto& kernels = driver().libraries[library].kernels;
    if (!kernels.contains(&at(name))) {
      require(definesKernel(ptxOf(library->image.c_str()), name), CUDA_ERROR_NOT_FOUND);
      kernels[name] = driver().kernels.create(library, name);
    }
    at(kernel) = kernels[name];
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return call([&] {
    // As on a GPU, loading waits for the kernels that are running.
    if (!driver().libraries[library].modules.contains(currentContext().owner))
      awaitBackground(&currentContext());
    at(module) = moduleOf(library, &currentContext());
  });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library,
                            const char* name) {
  return call([&] { giveVariable(address, bytes, moduleOf(library, &currentContext()), name); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return call([&] { at(function) = &functionOf(kernel); });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return call([&] { at(name) = driver().kernels[kernel].name.c_str(); });
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  return call([&] { at(library) = driver().kernels[kernel].library; });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* bytes) {
  return call([&] { giveParameter(functionOf(kernel), index, offset, bytes); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice) {
  return call([&] { at(value) = static_cast<int>(attributeOf(functionOf(kernel), attribute)); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice) {
  return call([&] { setAttribute(functionOf(kernel), attribute, value); });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return call([&] { at(name) = driver().functions[function].kernel->name.c_str(); });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return call([&] { at(module) = driver().functions[function].module; });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  return call([&] { giveParameter(driver().functions[function], index, offset, bytes); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return call(
      [&] { at(value) = static_cast<int>(attributeOf(driver().functions[function], attribute)); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call([&] { setAttribute(driver().functions[function], attribute, value); });
}

CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* state) {
  return call([&] {
    currentContext();
    at(state) = links().create();
  });
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType, void* data, size_t bytes, const char*,
                       unsigned, CUjit_option*, void**) {
  return call([&] {
    require(data != nullptr);
    links()[state].inputs.emplace_back(static_cast<const char*>(data), bytes);
  });
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType, const char* path, unsigned, CUjit_option*,
                       void**) {
  return call([&] { links()[state].inputs.push_back(fileAt(path)); });
}

CUresult cuLinkComplete(CUlinkState state, void** cubin, size_t* bytes) {
  return call([&] {
    const std::optional<std::string> linked = twofold::ptx::link(links()[state].inputs);
    require(linked.has_value(), CUDA_ERROR_INVALID_PTX);
    state->cubin = cubinFrom(ptxOf(linked->c_str()));
    at(cubin) = state->cubin.data();
    if (bytes != nullptr) *bytes = state->cubin.size();
  });
}

CUresult cuLinkDestroy(CUlinkState state) {
  return call([&] { links().destroy(state); });
}
