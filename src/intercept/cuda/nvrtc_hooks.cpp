// CuPy and others have NVRTC make a cubin. This keeps the PTX that it was made from.
#include <atomic>

#include <dlfcn.h>

#include "intercept/binary_index.h"
#include "intercept/exports.h"
#include "intercept/lookup.h"
#include "intercept/process.h"
#include "ptx/fatbin.h"

namespace twofold::nvrtc {
namespace {

constexpr const char* kGetCubin = "nvrtcGetCUBIN";
constexpr int kSuccess = 0;
constexpr int kInternalError = 11;

using GetBytes = int (*)(void*, char*);
using GetSize = int (*)(void*, size_t*);
using Library = std::unique_ptr<void, int (*)(void*)>;

std::optional<std::string> outputOf(void* library, void* program, const std::string& function) {
  const auto getSize = reinterpret_cast<GetSize>(realDlsym()(library, (function + "Size").c_str()));
  const auto getBytes = reinterpret_cast<GetBytes>(realDlsym()(library, function.c_str()));
  size_t size = 0;
  if (!getSize || !getBytes || getSize(program, &size) != kSuccess || size <= 1)
    return std::nullopt;
  std::string bytes(size, '\0');
  return getBytes(program, bytes.data()) == kSuccess ? std::optional(bytes) : std::nullopt;
}

int getCubin(const char* libraryPath, void* program, char* cubin) {
  const Library library(libraryPath ? dlopen(libraryPath, RTLD_NOW | RTLD_NOLOAD) : nullptr,
                        dlclose);
  if (!library) return kInternalError;
  const auto binary = outputOf(library.get(), program, kGetCubin);
  if (const auto ptx = outputOf(library.get(), program, "nvrtcGetPTX"); ptx && binary) {
    rememberSource(binaryKey(ptx::imageAt(binary->c_str()).bytes),
                   {.language = Language::Ptx, .text = ptx->substr(0, ptx->find('\0'))});
  }
  return reinterpret_cast<GetBytes>(realDlsym()(library.get(), kGetCubin))(program, cubin);
}

const char* pathHolding(const void* address) {
  Dl_info symbol{};
  return dladdr(address, &symbol) != 0 ? symbol.dli_fname : nullptr;
}

// A process can hold several versions, and each program belongs to one.
constexpr size_t kMostVersions = 4;
std::array<std::atomic<void*>, kMostVersions> lookedUp;

template <size_t kVersion>
int getCubinOf(void* program, char* cubin) {
  return guarded([&] { return getCubin(pathHolding(lookedUp[kVersion]), program, cubin); });
}

// The one that the caller was linked against.
int getCubinFor(const void* caller, void* program, char* cubin) {
  void* function = realDlsym()(RTLD_NEXT, kGetCubin);
  if (!function) {
    const Library own(dlopen(pathHolding(caller), RTLD_NOW | RTLD_NOLOAD), dlclose);
    function = own ? realDlsym()(own.get(), kGetCubin) : nullptr;
  }
  return guarded([&] { return getCubin(pathHolding(function), program, cubin); });
}

}  // namespace

void* substitute(const char* name, void* function) {
  if (name != std::string_view(kGetCubin) || !fileHolding(function).starts_with("libnvrtc"))
    return function;
  constexpr std::array<GetBytes, kMostVersions> kHooks{getCubinOf<0>, getCubinOf<1>, getCubinOf<2>,
                                                       getCubinOf<3>};
  for (size_t version = 0; version < kMostVersions; ++version) {
    void* known = nullptr;
    if (lookedUp.at(version).compare_exchange_strong(known, function) || known == function) {
      return reinterpret_cast<void*>(kHooks.at(version));
    }
  }
  return function;
}

}  // namespace twofold::nvrtc

TWOFOLD_EXPORT int nvrtcGetCUBIN(void* program, char* cubin) {
  return twofold::nvrtc::getCubinFor(__builtin_return_address(0), program, cubin);
}
