// Finds each function with dlsym, or, if CLIENT_PROC_ADDRESS is set, as the CUDA runtime does.
// With CLIENT_PER_THREAD it takes the variants for per-thread default streams.
#include <cstdlib>

#include <dlfcn.h>

#include "cuda/client/client.h"

namespace client {
namespace {

/// The last version before cuCtxSynchronize gained a parameter.
constexpr int kVersion = 12080;

void* load(const char* name, const std::string& symbol) {
  static void* const kLibrary = dlopen("libcuda.so.1", RTLD_NOW);
  skipUnless(kLibrary != nullptr, "a CUDA driver");
  const bool perThread = std::getenv("CLIENT_PER_THREAD") != nullptr;
  void* function = nullptr;
  if (std::getenv("CLIENT_PROC_ADDRESS") != nullptr) {
    using Getter = decltype(&cuGetProcAddress);
    const auto first = reinterpret_cast<Getter>(dlsym(kLibrary, "cuGetProcAddress_v2"));
    ok(first("cuGetProcAddress", &function, kVersion, 0, nullptr));
    ok(reinterpret_cast<Getter>(function)(
        name, &function, kVersion, perThread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0,
        nullptr));
  } else {
    if (perThread) function = dlsym(kLibrary, (symbol + "_ptsz").c_str());
    if (perThread && function == nullptr) function = dlsym(kLibrary, (symbol + "_ptds").c_str());
    if (function == nullptr) function = dlsym(kLibrary, symbol.c_str());
  }
  require(function != nullptr, symbol);
  return function;
}

}  // namespace

// The extra level of macros lets cuda.h add its "_v2".
#define CLIENT_QUOTE(symbol) #symbol
#define CLIENT_SYMBOL(name) CLIENT_QUOTE(name)
#define CLIENT_LOAD(name) \
  reinterpret_cast<decltype(&cu##name)>(load("cu" #name, CLIENT_SYMBOL(cu##name))),
const Api cu{CLIENT_FUNCTIONS(CLIENT_LOAD)};

}  // namespace client
