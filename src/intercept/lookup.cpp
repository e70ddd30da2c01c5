#include "intercept/lookup.h"

#include <dlfcn.h>

#include "intercept/exports.h"

namespace twofold {
namespace {

void* lookUpInLibrary(void* library, const char* name) {
  void* function = realDlsym()(library, name);
  if (!function) return nullptr;
#ifdef TWOFOLD_HAS_CUDA
  if (name[0] == 'n') return nvrtc::substitute(name, function);
  if (name[1] == 'u') return cuda::substitute(name, function);
#endif
  return opencl::substitute(library, name, function);
}

}  // namespace

std::string_view fileHolding(const void* address) {
  Dl_info symbol{};
  if (dladdr(address, &symbol) == 0 || !symbol.dli_fname) return {};
  const std::string_view path = symbol.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace twofold

TWOFOLD_EXPORT void* twofoldDlsym(void* library, const char* name) __asm__("dlsym");
void* twofoldDlsym(void* library, const char* name) {
  // Without the C library's string functions, which a sanitizer may be looking up right now.
  const bool mayBeHooked =
      (name[0] == 'c' && (name[1] == 'l' || name[1] == 'u')) || (name[0] == 'n' && name[1] == 'v');
  if (library != RTLD_NEXT && library != RTLD_DEFAULT && mayBeHooked) {
    return twofold::lookUpInLibrary(library, name);
  }
  TWOFOLD_TAIL_CALL return twofold::realDlsym()(library, name);
}
