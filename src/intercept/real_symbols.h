// For the libraries that replace dlsym.
#pragma once

namespace twofold {

using Dlsym = void* (*)(void*, const char*);

Dlsym realDlsym();

}  // namespace twofold

// RTLD_NEXT and RTLD_DEFAULT depend on who asks, which only a tail call preserves.
#ifdef __clang__
#define TWOFOLD_TAIL_CALL [[clang::musttail]]
#else
#define TWOFOLD_TAIL_CALL
#pragma GCC optimize("O2")
#endif
