// The three ways into the hooks: as a layer of a loader that supports layers, and, for one that
// does not, as preloaded symbols and through dlsym. Whichever a call takes, it meets the hooks
// once, because they call what lies below the layer.
#include <cstring>
#include <tuple>

#include <CL/cl_layer.h>
#include <dlfcn.h>

#include "intercept/opencl/interceptor.h"
#include "runtime/opencl/functions.h"

#define TWOFOLD_EXPORT extern "C" __attribute__((visibility("default")))

namespace twofold::opencl {
namespace {

using Dlsym = void* (*)(void*, const char*);

// Allocators and sanitizers call dlsym while they start, so this allocates and locks nothing.
Dlsym realDlsym() {
  static std::atomic<Dlsym> real = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (!real) real = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  return real;
}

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

template <class Function>
struct Signature;

template <class ResultType, class... Parameters>
struct Signature<ResultType (*)(Parameters...)> {
  using Result = ResultType;
  template <size_t kIndex>
  using Parameter = std::tuple_element_t<kIndex, std::tuple<Parameters...>>;
};

// Drivers export some of the same names, and loaders look those up.
bool isInLoader(void* function) {
  Dl_info symbol{};
  if (dladdr(function, &symbol) == 0 || !symbol.dli_fname) return false;
  const char* slash = std::strrchr(symbol.dli_fname, '/');
  return std::string_view(slash ? slash + 1 : symbol.dli_fname).starts_with("libOpenCL");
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

void* lookUpInLibrary(void* library, const char* name) {
  void* function = realDlsym()(library, name);
  void* substitute = function && isInLoader(function) ? substituteFor(name) : nullptr;
  if (!substitute) return function;
  programsLoader = library;
  return substitute;
}

}  // namespace
}  // namespace twofold::opencl

using twofold::opencl::Api;

// RTLD_NEXT and RTLD_DEFAULT depend on who asks, which only a tail call preserves.
#ifdef __clang__
#define TWOFOLD_TAIL_CALL [[clang::musttail]]
#else
#define TWOFOLD_TAIL_CALL
#pragma GCC optimize("O2")
#endif

extern "C"
    __attribute__((visibility("default"))) void* twofoldDlsym(void* library,
                                                              const char* name) __asm__("dlsym");
void* twofoldDlsym(void* library, const char* name) {
  if (library != RTLD_NEXT && library != RTLD_DEFAULT && name[0] == 'c' && name[1] == 'l') {
    return twofold::opencl::lookUpInLibrary(library, name);
  }
  TWOFOLD_TAIL_CALL return twofold::opencl::realDlsym()(library, name);
}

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
  auto* table = new Api(known);
#define TWOFOLD_INSTALL(name, parameters) table->name = hooked.name;
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_INSTALL)
  *layer = table;
  *entriesOut = kEntries;
  return CL_SUCCESS;
}

#define TWOFOLD_TYPED(name, index) \
  twofold::opencl::Signature<decltype(Api::name)>::Parameter<index> argument##index
#define TWOFOLD_NAMED(name, index) argument##index
#define TWOFOLD_LIST_1(F, name) F(name, 0)
#define TWOFOLD_LIST_2(F, name) TWOFOLD_LIST_1(F, name), F(name, 1)
#define TWOFOLD_LIST_3(F, name) TWOFOLD_LIST_2(F, name), F(name, 2)
#define TWOFOLD_LIST_4(F, name) TWOFOLD_LIST_3(F, name), F(name, 3)
#define TWOFOLD_LIST_5(F, name) TWOFOLD_LIST_4(F, name), F(name, 4)
#define TWOFOLD_LIST_6(F, name) TWOFOLD_LIST_5(F, name), F(name, 5)
#define TWOFOLD_LIST_7(F, name) TWOFOLD_LIST_6(F, name), F(name, 6)
#define TWOFOLD_LIST_8(F, name) TWOFOLD_LIST_7(F, name), F(name, 7)
#define TWOFOLD_LIST_9(F, name) TWOFOLD_LIST_8(F, name), F(name, 8)
#define TWOFOLD_LIST_10(F, name) TWOFOLD_LIST_9(F, name), F(name, 9)
#define TWOFOLD_LIST_11(F, name) TWOFOLD_LIST_10(F, name), F(name, 10)
#define TWOFOLD_LIST_12(F, name) TWOFOLD_LIST_11(F, name), F(name, 11)
#define TWOFOLD_LIST_13(F, name) TWOFOLD_LIST_12(F, name), F(name, 12)
#define TWOFOLD_LIST_14(F, name) TWOFOLD_LIST_13(F, name), F(name, 13)
#define TWOFOLD_DEFINE(name, parameters)                                       \
  TWOFOLD_EXPORT twofold::opencl::Signature<decltype(Api::name)>::Result name( \
      TWOFOLD_LIST_##parameters(TWOFOLD_TYPED, name)) {                        \
    return twofold::opencl::hooksOverLoader().name(                            \
        TWOFOLD_LIST_##parameters(TWOFOLD_NAMED, name));                       \
  }
TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_DEFINE)
// NOLINTEND(readability-*, bugprone-macro-parentheses)
