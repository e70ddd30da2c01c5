// The table of hooks. A hook gets the driver's function ahead of the program's arguments.
#pragma once

#include <cudaTypedefs.h>

#include "intercept/cuda/hooked_functions.h"

// The CUDA runtime still asks for these, but the header keeps their types to itself.
using PFN_cuDevicePrimaryCtxRelease_v7000 = PFN_cuDevicePrimaryCtxRelease_v11000;
using PFN_cuDevicePrimaryCtxReset_v7000 = PFN_cuDevicePrimaryCtxReset_v11000;

namespace twofold::cuda {

template <class Function>
struct Next;

template <class... Parameters>
struct Next<CUresult (*)(Parameters...)> {
  using Hook = CUresult (*)(Next, Parameters...);

  CUresult operator()(Parameters... arguments) const { return function(arguments...); }
  /// What this call means by a stream.
  CUstream stream(CUstream given = nullptr) const {
    if (given) return given;
    return perThread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }

  CUresult (*function)(Parameters...);
  bool perThread;
};

struct Hooks {
#define TWOFOLD_MEMBER(symbol, name, version, ...) \
  Next<PFN_##name##_v##version>::Hook on_##symbol = nullptr;
  TWOFOLD_PLAIN_CUDA_HOOKS(TWOFOLD_MEMBER)
  TWOFOLD_STREAM_CUDA_HOOKS(TWOFOLD_MEMBER)
#undef TWOFOLD_MEMBER
};

void hookContexts(Hooks& hooks);
void hookGraphs(Hooks& hooks);
void hookLaunches(Hooks& hooks);
void hookMemory(Hooks& hooks);
void hookModules(Hooks& hooks);
void hookStreams(Hooks& hooks);
void hookTransfers(Hooks& hooks);

/// Of the driver that the program uses. Null if it has no such symbol.
void* driverSymbol(const char* symbol);

}  // namespace twofold::cuda
