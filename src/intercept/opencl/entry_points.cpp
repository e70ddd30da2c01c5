// The three ways into the hooks: as a layer of a loader that supports layers, and, for one that
// does not, as preloaded symbols and through dlsym. Whichever a call takes, it meets the hooks
// once, because they call what lies below the layer.
#include <cstring>
#include <forward_list>

#include <CL/cl_layer.h>
#include <dlfcn.h>

#include "device/opencl/functions.h"
#include "intercept/exports.h"
#include "intercept/lookup.h"
#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

// The loader in which the program last looked up a function.
std::atomic<void*> programsLoader = nullptr;

const Api& hooksOverLoader() {
  static const Api& hooks =
      guarded([] {
        void* loader = programsLoader;
        if (!loader && realDlsym()(RTLD_NEXT, "clGetPlatformIDs")) loader = RTLD_NEXT;
        if (!loader) loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
        if (!loader) return std::cref(Interceptor::instance());
        const Api api = resolveApi([&](const char* name) { return realDlsym()(loader, name); });
        // A loader that supports layers starts ours now, which then comes first.
        cl_uint platforms = 0;
        api.clGetPlatformIDs(0, nullptr, &platforms);
        return std::cref(Interceptor::start(api));
      })
          .get()
          .hooked;
  return hooks;
}

void* substituteFor(const char* wanted) {
#define TWOFOLD_MATCH(name, parameters)                                                          \
  if (std::strcmp(wanted, #name) == 0) {                                                         \
    const decltype(Api::name) hook = [](auto... all) { return hooksOverLoader().name(all...); }; \
    return reinterpret_cast<void*>(hook);                                                        \
  }
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_MATCH)
#undef TWOFOLD_MATCH
  return nullptr;
}

}  // namespace

// Drivers export some of the same names, and loaders look those up.
void* substitute(void* library, const char* name, void* function) {
  if (!fileHolding(function).starts_with("libOpenCL")) return function;
  void* hook = substituteFor(name);
  if (!hook) return wrapIfUnknown(name, function);
  programsLoader = library;
  return hook;
}

}  // namespace twofold::opencl

using twofold::opencl::Api;

// NOLINTBEGIN(readability-*, bugprone-macro-parentheses): OpenCL's names
TWOFOLD_EXPORT cl_int clGetLayerInfo(cl_layer_info key, size_t size, void* value, size_t* sizeOut) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (key != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) std::memcpy(value, &version, sizeof version);
  if (sizeOut) *sizeOut = sizeof version;
  return CL_SUCCESS;
}

TWOFOLD_EXPORT cl_int clInitLayer(cl_uint entries, const Api* below, cl_uint* entriesOut,
                                  const Api** layer) {
  constexpr cl_uint kEntries = sizeof(Api) / sizeof(void*);
  if (!below || !entriesOut || !layer) return CL_INVALID_VALUE;
  Api known{};
  std::memcpy(&known, below, std::min(entries, kEntries) * sizeof(void*));
  const Api& hooked = twofold::opencl::Interceptor::start(known).hooked;
  // One table for each loader, each with that loader's own functions where there is no hook.
  static std::mutex mutex;
  static auto& tables = *new std::forward_list<Api>;
  const std::scoped_lock lock(mutex);
  Api* table = &tables.emplace_front(known);
#define TWOFOLD_INSTALL(name, parameters) table->name = hooked.name;
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_INSTALL)
  *layer = table;
  *entriesOut = kEntries;
  return CL_SUCCESS;
}

#define TWOFOLD_DEFINE(name, parameters)                        \
  TWOFOLD_FORWARD(#name, name, decltype(Api::name), parameters, \
                  twofold::opencl::hooksOverLoader().name)
TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_DEFINE)
// NOLINTEND(readability-*, bugprone-macro-parentheses)
