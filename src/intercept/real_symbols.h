// For the libraries that replace dlsym.
#pragma once

#include <dlfcn.h>

namespace twofold {

using Dlsym = void* (*)(void*, const char*);
using Dlvsym = void* (*)(void*, const char*, const char*);

Dlsym realDlsym();
Dlvsym realDlvsym();

/// The function that one of this library's own hides.
template <class Function>
Function nextFunction(const char* name) {
  // Volatile rules out a tail call, after which the loader would see another caller.
  void* volatile function = realDlsym()(RTLD_NEXT, name);
  return reinterpret_cast<Function>(function);
}

}  // namespace twofold

// RTLD_NEXT and RTLD_DEFAULT depend on who asks, which only a tail call preserves.
#ifdef __clang__
#define TWOFOLD_TAIL_CALL [[clang::musttail]]
#else
#define TWOFOLD_TAIL_CALL
#pragma GCC optimize("O2")
#endif
