// The table of hooks. A hook gets the driver's function ahead of the program's arguments.
#pragma once

#include <cudaTypedefs.h>

#include "intercept/cuda/hooked_functions.h"

// Programs may still ask for these, but the header keeps their types to itself.
using PFN_cuDevicePrimaryCtxRelease_v7000 = PFN_cuDevicePrimaryCtxRelease_v11000;
using PFN_cuDevicePrimaryCtxReset_v7000 = PFN_cuDevicePrimaryCtxReset_v11000;
using PFN_cuCtxDestroy_v2000 = PFN_cuCtxDestroy_v4000;
using PFN_cuEventDestroy_v2000 = PFN_cuEventDestroy_v4000;
using PFN_cuStreamDestroy_v2000 = PFN_cuStreamDestroy_v4000;
using PFN_cuIpcOpenMemHandle_v4010 = PFN_cuIpcOpenMemHandle_v11000;
using PFN_cuMemHostRegister_v4000 = PFN_cuMemHostRegister_v6050;
using PFN_cuLinkAddData_v5050 = PFN_cuLinkAddData_v6050;
using PFN_cuLinkAddFile_v5050 = PFN_cuLinkAddFile_v6050;
using PFN_cuStreamBeginCapture_v10000 = CUresult (*)(CUstream);
using PFN_cuGraphInstantiate_v10000 = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*,
                                                   size_t);
using PFN_cuGraphInstantiate_v11000 = PFN_cuGraphInstantiate_v10000;

// The driver may be newer than the headers.
using PFN_cuLaunchHostFunc_v13010 = CUresult (*)(CUstream, CUhostFn, void*, unsigned);
using PFN_cuMemcpyWithAttributesAsync_v13020 = CUresult (*)(CUdeviceptr, CUdeviceptr, size_t,
                                                            CUmemcpyAttributes_v1*, CUstream);
using PFN_cuMemcpy3DWithAttributesAsync_v13020 = CUresult (*)(CUDA_MEMCPY3D_BATCH_OP_v1*,
                                                              unsigned long long, CUstream);
using PFN_cuGraphAddNode_v13040 = PFN_cuGraphAddNode_v12030;
#if CUDA_VERSION < 13030
using PFN_cuStreamBeginRecaptureToGraph_v13030 = CUresult (*)(CUstream, CUstreamCaptureMode,
                                                              CUgraph, void (*)(), void*);
#endif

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

const Hooks& hooks();

void hookContexts(Hooks& hooks);
void hookDevices(Hooks& hooks);
void hookGraphConditions(Hooks& hooks);
void hookGraphMemory(Hooks& hooks);
void hookGraphs(Hooks& hooks);
void hookLaunches(Hooks& hooks);
void hookLinker(Hooks& hooks);
void hookMappings(Hooks& hooks);
void hookMemory(Hooks& hooks);
void hookModules(Hooks& hooks);
void hookOutsideMemory(Hooks& hooks);
void hookSharing(Hooks& hooks);
void hookStreams(Hooks& hooks);
void hookTransfers(Hooks& hooks);

/// Before the partitions go for which graphs have built replicas. Needs the interceptor's lock.
void dropGraphReplicas();

/// Of the driver that the program uses. Null if it has no such symbol.
void* driverSymbol(const char* symbol);

}  // namespace twofold::cuda
