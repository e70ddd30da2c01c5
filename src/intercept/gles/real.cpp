#include "intercept/gles/real.h"

#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>

#include "intercept/real_symbols.h"

namespace twofold::gles {
namespace {

// Toolkits unload their driver and load it again, but our pointers stay.
void* pinned(void* function) {
  Dl_info symbol{};
  if (dladdr(function, &symbol) != 0) dlopen(symbol.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return function;
}

}  // namespace

void* findReal(const char* name) {
  if (void* next = realDlsym()(RTLD_NEXT, name)) return pinned(next);
  // The program has loaded EGL for itself alone.
  if (void* egl = dlopen("libEGL.so.1", RTLD_LAZY)) {
    if (void* function = realDlsym()(egl, name)) return function;
    const auto lookUp =
        reinterpret_cast<decltype(&eglGetProcAddress)>(realDlsym()(egl, "eglGetProcAddress"));
    if (const auto function = lookUp(name)) return reinterpret_cast<void*>(function);
  }
  std::fprintf(stderr, "twofold: the graphics driver has no %s\n", name);
  std::abort();
}

}  // namespace twofold::gles
