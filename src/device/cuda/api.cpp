#include "device/cuda/api.h"

#include <optional>

#include <dlfcn.h>

#include "support/run_host.h"
#include "support/text.h"

namespace twofold::cuda {

size_t Api::attributeOf(CUfunction function, CUfunction_attribute key) const {
  int value = 0;
  cuFuncGetAttribute(&value, key, function);
  return static_cast<size_t>(value);
}

void Api::check(CUresult status, const char* call) const {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(status, &name);
  throw DriverError(formatted("{} gave {}", call, name ? name : std::to_string(status)));
}

Api resolveApi(const std::function<void*(const char*)>& find) {
  Api api;
#define TWOFOLD_QUOTE(name) #name
#define TWOFOLD_RESOLVE(name)                                                 \
  api.name = reinterpret_cast<decltype(api.name)>(find(TWOFOLD_QUOTE(name))); \
  if (!api.name) api.name = [](auto...) { return CUDA_ERROR_NOT_SUPPORTED; };
  TWOFOLD_CUDA_FUNCTIONS(TWOFOLD_RESOLVE)
#undef TWOFOLD_RESOLVE
#undef TWOFOLD_QUOTE
  return api;
}

namespace {

std::optional<Api> loadApi(void* (*find)(void*, const char*)) {
  void* driver = dlopen(kDriverLibrary, RTLD_NOW | RTLD_LOCAL);
  if (!driver) return std::nullopt;
  const Api found = resolveApi([&](const char* name) { return find(driver, name); });
  return found.cuInit(0) == CUDA_SUCCESS ? std::optional(found) : std::nullopt;
}

}  // namespace

const Api* systemApi() {
  static const std::optional<Api> api = loadApi(findOwnFunction);
  return api ? &*api : nullptr;
}

const Api* programsApi() {
  static const std::optional<Api> api = loadApi(dlsym);
  return api ? &*api : nullptr;
}

CurrentContext::CurrentContext(const Api& api, CUcontext context) : api_(&api) {
  CUcontext current = nullptr;
  api.cuCtxGetCurrent(&current);
  pushed_ = current != context && api.cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

CurrentContext::~CurrentContext() {
  CUcontext popped = nullptr;
  if (pushed_) api_->cuCtxPopCurrent(&popped);
}

}  // namespace twofold::cuda
