// The three ways into the hooks: preloaded symbols, dlsym, and cuGetProcAddress, which is how every
// copy of the CUDA runtime gets at the driver.
#include <algorithm>

#include <dlfcn.h>

#include "device/cuda/api.h"
#include "intercept/cuda/hooks.h"
#include "intercept/cuda/unhooked_functions.h"
#include "intercept/cuda/unseen_work.h"
#include "intercept/exports.h"
#include "intercept/imports.h"
#include "intercept/lookup.h"
#include "intercept/process.h"

namespace twofold::cuda {
namespace {

// These come too often for a look at the loader's list, which takes a lock.
template <class Hook>
constexpr bool kIsLaunch = std::is_same_v<Hook, decltype(Hooks::on_cuLaunchKernel)> ||
                           std::is_same_v<Hook, decltype(Hooks::on_cuLaunchKernelEx)>;

template <class Hook, class... Arguments>
CUresult callHook(Hook Hooks::* hook, void* function, bool perThread, Arguments... arguments) {
  if (!function) return CUDA_ERROR_NOT_INITIALIZED;
  const auto driver = reinterpret_cast<CUresult (*)(Arguments...)>(function);
  return guarded([&] {
    if (!kIsLaunch<Hook>) wrapUnknownImports();
    return (hooks().*hook)({driver, perThread}, arguments...);
  });
}

// The names are only ever pasted or quoted, because cuda.h defines many of them as macros.
// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define TWOFOLD_ENTRY(entry, text, member, Type, perThread)             \
  constexpr Type entry = [](auto... arguments) {                        \
    static void* const function = driverSymbol(text);                   \
    return callHook(&Hooks::member, function, perThread, arguments...); \
  };
#define TWOFOLD_PLAIN(symbol, name, version, parameters) \
  TWOFOLD_ENTRY(enter_##symbol, #symbol, on_##symbol, PFN_##name##_v##version, false)
#define TWOFOLD_STREAM(symbol, name, version, parameters, suffix)                     \
  TWOFOLD_ENTRY(enter_##symbol, #symbol, on_##symbol, PFN_##name##_v##version, false) \
  TWOFOLD_ENTRY(enter_##symbol##suffix, #symbol #suffix, on_##symbol, PFN_##name##_v##version, true)
TWOFOLD_PLAIN_CUDA_HOOKS(TWOFOLD_PLAIN)
TWOFOLD_STREAM_CUDA_HOOKS(TWOFOLD_STREAM)
#undef TWOFOLD_PLAIN
#undef TWOFOLD_STREAM
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

struct Entry {
  std::string_view symbol;
  std::string_view name;
  int version;
  CUdriverProcAddress_flags flavour;
  void* function;
};

std::span<const Entry> entries() {
  // The oldest that knows per-thread default streams.
  constexpr int kPerThreadVersion = 7000;
#define TWOFOLD_PLAIN(symbol, name, version, parameters)       \
  {#symbol, #name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, \
   reinterpret_cast<void*>(enter_##symbol)},
#define TWOFOLD_STREAM(symbol, name, version, parameters, suffix)    \
  {#symbol, #name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM,       \
   reinterpret_cast<void*>(enter_##symbol)},                         \
      {#symbol #suffix, #name, std::max(version, kPerThreadVersion), \
       CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,                \
       reinterpret_cast<void*>(enter_##symbol##suffix)},
  static const auto all = std::to_array<Entry>(
      {TWOFOLD_PLAIN_CUDA_HOOKS(TWOFOLD_PLAIN) TWOFOLD_STREAM_CUDA_HOOKS(TWOFOLD_STREAM)});
#undef TWOFOLD_PLAIN
#undef TWOFOLD_STREAM
  return all;
}

// The driver knows best which variant a version and flags select: ours is the one for which it
// gives the same address.
template <class... Rest>
CUresult getProcAddress(Next<CUresult (*)(const char*, void**, int, cuuint64_t, Rest...)> next,
                        const char* name, void** function, int version, cuuint64_t flags,
                        Rest... rest) {
  const CUresult status = next(name, function, version, flags, rest...);
  if (status != CUDA_SUCCESS || !*function) return status;
  const auto isSelectedBy = [&](int otherVersion, cuuint64_t otherFlags) {
    void* other = nullptr;
    return next(name, &other, otherVersion, otherFlags, Rest{}...) == CUDA_SUCCESS &&
           other == *function;
  };
  for (const Entry& entry : entries()) {
    if ((entry.name == name || SymbolName(entry.symbol).withoutFlavour == name) &&
        isSelectedBy(entry.version, entry.flavour)) {
      *function = entry.function;
      return status;
    }
  }
  // A later version of a harmless function may do more.
  if (!isHarmless(name) || (version > kAuditedVersion && !isSelectedBy(kAuditedVersion, flags)))
    *function = interpose(*function, name, runUnseenWork);
  return status;
}

}  // namespace

const Hooks& hooks() {
  static const Hooks table = [] {
    Hooks all;
    all.on_cuGetProcAddress = getProcAddress<>;
    all.on_cuGetProcAddress_v2 = getProcAddress<CUdriverProcAddressQueryResult*>;
    for (const auto hook :
         {hookContexts, hookDevices, hookGraphConditions, hookGraphMemory, hookGraphs, hookLaunches,
          hookLinker, hookMappings, hookMemory, hookModules, hookOutsideMemory, hookSharing,
          hookStreams, hookTransfers}) {
      hook(all);
    }
    return all;
  }();
  return table;
}

void* driverSymbol(const char* symbol) {
  static void* const driver = dlopen(kDriverLibrary, RTLD_NOW | RTLD_LOCAL);
  return driver ? realDlsym()(driver, symbol) : nullptr;
}

void* wrapIfUnknown(const char* name, void* function) {
  const bool isHooked = std::ranges::find(entries(), name, &Entry::symbol) != entries().end();
  return isHooked || isHarmless(name) ? function : interpose(function, name, runUnseenWork);
}

void* substitute(const char* name, void* function) {
  if (!fileHolding(function).starts_with("libcuda.so")) return function;
  const auto entry = std::ranges::find(entries(), name, &Entry::symbol);
  return entry != entries().end() ? entry->function : wrapIfUnknown(name, function);
}

}  // namespace twofold::cuda

// NOLINTBEGIN(readability-*, bugprone-macro-parentheses): the driver's names
#define TWOFOLD_PLAIN(symbol, name, version, parameters)                         \
  TWOFOLD_FORWARD(#symbol, export_##symbol, PFN_##name##_v##version, parameters, \
                  twofold::cuda::enter_##symbol)
#define TWOFOLD_STREAM(symbol, name, version, parameters, suffix)                                \
  TWOFOLD_FORWARD(#symbol, export_##symbol, PFN_##name##_v##version, parameters,                 \
                  twofold::cuda::enter_##symbol)                                                 \
  TWOFOLD_FORWARD(#symbol #suffix, export_##symbol##suffix, PFN_##name##_v##version, parameters, \
                  twofold::cuda::enter_##symbol##suffix)
TWOFOLD_PLAIN_CUDA_HOOKS(TWOFOLD_PLAIN)
TWOFOLD_STREAM_CUDA_HOOKS(TWOFOLD_STREAM)
// NOLINTEND(readability-*, bugprone-macro-parentheses)
