#include "intercept/real_symbols.h"

#include <atomic>
#include <initializer_list>

#include <dlfcn.h>

namespace twofold {

// Allocators and sanitizers call dlsym while they start, so this allocates and locks nothing.
Dlsym realDlsym() {
  static std::atomic<Dlsym> real = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (!real) real = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  return real;
}

}  // namespace twofold
