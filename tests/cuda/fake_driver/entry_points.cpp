// The per-thread variants of the entry points, and cuGetProcAddress.
#include <cstring>

#include "cuda/fake_driver/driver.h"
#include "cuda/fake_driver/later_functions.h"

// Each function with the version that gave it the signature that cuda.h has. PTDS and PTSZ mark
// those with a variant in which stream 0 is the thread's own.
// clang-format off
#define FAKE_FUNCTIONS(F, PTDS, PTSZ)                                                              \
  F(cuCtxCreate, 12050) F(cuCtxDestroy, 4000) F(cuCtxFromGreenCtx, 12040) F(cuCtxGetCurrent, 4000) \
  F(cuCtxGetDevResource, 12040) F(cuCtxGetDevice, 2000) F(cuCtxGetFlags, 7000)                     \
  F(cuCtxGetId, 12000) F(cuCtxPopCurrent, 4000) F(cuCtxPushCurrent, 4000) F(cuCtxSetCurrent, 4000) \
  F(cuCtxSynchronize, 2000) F(cuDevResourceGenerateDesc, 12040)                                    \
  F(cuDevSmResourceSplitByCount, 12040) F(cuDeviceCanAccessPeer, 4000) F(cuDeviceGet, 2000)        \
  F(cuDeviceGetAttribute, 2000) F(cuDeviceGetCount, 2000) F(cuDeviceGetDefaultMemPool, 11020)      \
  F(cuDeviceGetDevResource, 12040) F(cuDeviceGetName, 2000) F(cuDeviceGetUuid, 11040)              \
  F(cuDeviceGetPCIBusId, 4010)                                                                     \
  F(cuDevicePrimaryCtxGetState, 7000) F(cuDevicePrimaryCtxRelease, 11000)                          \
  F(cuDevicePrimaryCtxReset, 11000) F(cuDevicePrimaryCtxRetain, 7000)                              \
  F(cuDevicePrimaryCtxSetFlags, 11000) F(cuDeviceTotalMem, 3020) F(cuDriverGetVersion, 2020)       \
  F(cuEventCreate, 2000) F(cuEventDestroy, 4000) F(cuEventElapsedTime, 12080)                      \
  F(cuEventQuery, 2000) PTSZ(cuEventRecord, 2000) PTSZ(cuEventRecordWithFlags, 11010)              \
  F(cuEventSynchronize, 2000) F(cuFuncGetAttribute, 2020) F(cuFuncGetModule, 11000)                \
  F(cuFuncGetName, 12030) F(cuFuncGetParamInfo, 12040) F(cuFuncSetAttribute, 9000)                 \
  F(cuGetErrorName, 6000) F(cuGetErrorString, 6000) F(cuGetProcAddress, 12000)                     \
  F(cuGraphAddChildGraphNode, 10000) F(cuGraphAddEmptyNode, 10000) F(cuGraphAddHostNode, 10000)    \
  F(cuGraphAddKernelNode, 12000) F(cuGraphAddMemcpyNode, 10000) F(cuGraphAddMemsetNode, 10000)     \
  F(cuGraphChildGraphNodeGetGraph, 10000) F(cuGraphClone, 10000) F(cuGraphCreate, 10000)           \
  F(cuGraphDestroy, 10000) F(cuGraphExecDestroy, 10000) F(cuGraphExecKernelNodeSetParams, 12000)   \
  F(cuGraphExecUpdate, 12000) F(cuGraphGetEdges, 12030) F(cuGraphGetNodes, 10000)                  \
  F(cuGraphGetRootNodes, 10000) F(cuGraphHostNodeGetParams, 10000)                                 \
  F(cuGraphInstantiateWithFlags, 11040) PTSZ(cuGraphInstantiateWithParams, 12000)                  \
  F(cuGraphKernelNodeGetAttribute, 11000) F(cuGraphKernelNodeGetParams, 12000)                     \
  F(cuGraphKernelNodeSetParams, 12000) PTSZ(cuGraphLaunch, 10000)                                  \
  F(cuGraphMemcpyNodeGetParams, 10000) F(cuGraphMemsetNodeGetParams, 10000)                        \
  F(cuGraphNodeFindInClone, 10000) F(cuGraphNodeGetDependencies, 12030)                            \
  F(cuGraphNodeGetType, 10000) F(cuGreenCtxCreate, 12040) F(cuGreenCtxDestroy, 12040)              \
  F(cuGreenCtxGetDevResource, 12040) F(cuGreenCtxStreamCreate, 12050) F(cuInit, 2000)              \
  F(cuKernelGetAttribute, 12000) F(cuKernelGetFunction, 12000) F(cuKernelGetLibrary, 12050)        \
  F(cuKernelGetName, 12030) F(cuKernelGetParamInfo, 12040) F(cuKernelSetAttribute, 12000)          \
  PTSZ(cuLaunchCooperativeKernel, 9000) PTSZ(cuLaunchHostFunc, 10000) PTSZ(cuLaunchKernel, 4000)   \
  PTSZ(cuLaunchKernelEx, 11060) F(cuLibraryGetGlobal, 12000) F(cuLibraryGetKernel, 12000)          \
  F(cuLibraryGetModule, 12000) F(cuLibraryLoadData, 12000) F(cuLibraryLoadFromFile, 12000)         \
  F(cuLibraryUnload, 12000) F(cuLinkAddData, 6050) F(cuLinkComplete, 5050) F(cuLinkCreate, 6050)   \
  F(cuLinkAddFile, 6050) F(cuArray3DCreate, 3020) F(cuTexObjectCreate, 5000)                       \
  F(cuSurfObjectCreate, 5000)                                                                      \
  F(cuLinkDestroy, 5050) F(cuMemAddressFree, 10020) F(cuMemAddressReserve, 10020)                  \
  F(cuMemAlloc, 3020) PTSZ(cuMemAllocAsync, 11020) PTSZ(cuMemAllocFromPoolAsync, 11020)            \
  F(cuMemAllocHost, 3020) F(cuMemAllocManaged, 6000) F(cuMemAllocPitch, 3020)                      \
  F(cuMemCreate, 10020) F(cuMemFree, 3020) PTSZ(cuMemFreeAsync, 11020) F(cuMemFreeHost, 2000)      \
  F(cuMemGetAddressRange, 3020) F(cuMemGetAllocationGranularity, 10020) F(cuMemGetInfo, 3020)      \
  F(cuMemHostAlloc, 2020) F(cuMemHostGetDevicePointer, 3020) F(cuMemHostRegister, 6050)            \
  F(cuMemHostUnregister, 4000) F(cuMemMap, 10020) F(cuMemPoolCreate, 11020)                        \
  F(cuMemPoolDestroy, 11020) F(cuMemRelease, 10020) F(cuMemSetAccess, 10020) F(cuMemUnmap, 10020)  \
  PTDS(cuMemcpy, 4000) PTDS(cuMemcpy2D, 3020) PTSZ(cuMemcpy2DAsync, 3020)                          \
  PTDS(cuMemcpy2DUnaligned, 3020) PTDS(cuMemcpy3D, 3020) PTSZ(cuMemcpy3DAsync, 3020)               \
  PTSZ(cuMemcpyAsync, 4000) PTDS(cuMemcpyDtoD, 3020) PTSZ(cuMemcpyDtoDAsync, 3020)                 \
  PTDS(cuMemcpyDtoH, 3020) PTSZ(cuMemcpyDtoHAsync, 3020) PTDS(cuMemcpyHtoD, 3020)                  \
  PTSZ(cuMemcpyHtoDAsync, 3020) PTDS(cuMemcpyPeer, 4000) PTSZ(cuMemcpyPeerAsync, 4000)             \
  PTDS(cuMemsetD16, 3020) PTSZ(cuMemsetD16Async, 3020) PTDS(cuMemsetD2D16, 3020)                   \
  PTSZ(cuMemsetD2D16Async, 3020) PTDS(cuMemsetD2D32, 3020) PTSZ(cuMemsetD2D32Async, 3020)          \
  PTDS(cuMemsetD2D8, 3020) PTSZ(cuMemsetD2D8Async, 3020) PTDS(cuMemsetD32, 3020)                   \
  PTSZ(cuMemsetD32Async, 3020) PTDS(cuMemsetD8, 3020) PTSZ(cuMemsetD8Async, 3020)                  \
  F(cuModuleGetFunction, 2000) F(cuModuleGetGlobal, 3020) F(cuModuleGetLoadingMode, 11070)         \
  F(cuModuleLoad, 2000) F(cuModuleLoadData, 2000) F(cuModuleLoadDataEx, 2010)                      \
  F(cuModuleLoadFatBinary, 2000) F(cuModuleUnload, 2000)                                           \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050)                                             \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000) F(cuPointerGetAttribute, 4000)     \
  F(cuPointerGetAttributes, 7000) PTSZ(cuStreamAddCallback, 5000)                                  \
  PTSZ(cuStreamBeginCapture, 10010) F(cuStreamCreate, 2000) F(cuStreamCreateWithPriority, 5050)    \
  F(cuStreamDestroy, 4000) PTSZ(cuStreamEndCapture, 10000) PTSZ(cuStreamGetCtx, 9020)              \
  PTSZ(cuStreamGetDevice, 12080) PTSZ(cuStreamGetFlags, 5050) PTSZ(cuStreamGetPriority, 5050)      \
  PTSZ(cuStreamIsCapturing, 10000) PTSZ(cuStreamQuery, 2000) PTSZ(cuStreamSynchronize, 2000)       \
  PTSZ(cuStreamWaitEvent, 3020) PTSZ(cuStreamWriteValue32, 11070)                                  \
  F(cuCtxRecordEvent, 12050) F(cuGreenCtxRecordEvent, 12040) F(cuGraphNodeSetEnabled, 11060)       \
  F(cuUserObjectCreate, 11030) F(cuGraphRetainUserObject, 11030) F(cuFuncSetBlockShape, 2000)      \
  F(cuParamSetSize, 2000) F(cuParamSetv, 2000) F(cuLaunch, 2000) F(cuLaunchGrid, 2000)             \
  F(cuLaunchGridAsync, 2000) F(cuLaunchCooperativeKernelMultiDevice, 9000)                         \
  PTSZ(cuStreamWaitValue32, 11070) F(cuThreadExchangeStreamCaptureMode, 10010)                     \
  PTSZ(cuStreamGetCaptureInfo, 12030) PTSZ(cuStreamUpdateCaptureDependencies, 12030)               \
  F(cuGraphAddNode, 12030) F(cuGraphConditionalHandleCreate, 12030)                                \
  PTSZ(cuStreamBeginCaptureToGraph, 12030)                                                         \
  F(cuDeviceGetMemPool, 11020) F(cuMemExportToShareableHandle, 10020) F(cuIpcGetMemHandle, 4010)   \
  F(cuMemImportFromShareableHandle, 10020) F(cuIpcOpenMemHandle, 11000) F(cuIpcCloseMemHandle, 4010)
// clang-format on

namespace {

template <auto kFunction>
struct PerThread;

template <class... Arguments, CUresult (*kFunction)(Arguments...)>
struct PerThread<kFunction> {
  static CUresult call(Arguments... arguments) {
    fake::thisThread().calledPerThreadVariant = true;
    const CUresult result = kFunction(arguments...);
    fake::thisThread().calledPerThreadVariant = false;
    return result;
  }
};

template <auto kFunction>
void* perThread() {
  return reinterpret_cast<void*>(&PerThread<kFunction>::call);
}

struct EntryPoint {
  const char* name;
  int since;
  void* function;
  void* perThreadVariant;
};

}  // namespace

// An indirect function exports a template's instance under a C name, whatever its signature. The
// extra level of macros lets cuda.h add its "_v2" first.
#define FAKE_EXPORT(symbol, suffix)                                  \
  extern "C" void* resolve##symbol() { return perThread<symbol>(); } \
  extern "C" [[gnu::visibility("default"),                           \
               gnu::ifunc("resolve" #symbol)]] decltype(symbol) symbol##suffix;
#define FAKE_EXPORT_NOTHING(name, since)
#define FAKE_EXPORT_PTDS(name, since) FAKE_EXPORT(name, _ptds)
#define FAKE_EXPORT_PTSZ(name, since) FAKE_EXPORT(name, _ptsz)
FAKE_FUNCTIONS(FAKE_EXPORT_NOTHING, FAKE_EXPORT_PTDS, FAKE_EXPORT_PTSZ)
FAKE_EXPORT(cuStreamGetCtx_v2, _ptsz)

// The older signatures that programs still use.
extern "C" [[gnu::visibility("default")]] CUresult getProcAddressWithoutStatus(
    const char* symbol, void** function, int version, cuuint64_t flags) asm("cuGetProcAddress");
extern "C" [[gnu::visibility("default")]] CUresult createContextWithoutParameters(
    CUcontext* context, unsigned flags, CUdevice device) asm("cuCtxCreate_v2");
extern "C" [[gnu::visibility("default")]] CUresult instantiateWithLog(
    CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*,
    size_t) asm("cuGraphInstantiate_v2");

CUresult instantiateWithLog(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, size_t) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult getProcAddressWithoutStatus(const char* symbol, void** function, int version,
                                     cuuint64_t flags) {
  const CUresult result = cuGetProcAddress(symbol, function, version, flags, nullptr);
  return result == CUDA_SUCCESS && *function == nullptr ? CUDA_ERROR_NOT_FOUND : result;
}

CUresult createContextWithoutParameters(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, nullptr, flags, device);
}

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
#define FAKE_PLAIN(name, since) {#name, since, reinterpret_cast<void*>(name)},
#define FAKE_BOTH(name, since) {#name, since, reinterpret_cast<void*>(name), perThread<name>()},
  // Of the signatures of one name, the newest comes last.
  static const EntryPoint kEntryPoints[] = {
      {"cuGetProcAddress", 11030, reinterpret_cast<void*>(getProcAddressWithoutStatus)},
      {"cuCtxCreate", 3020, reinterpret_cast<void*>(createContextWithoutParameters)},
      {"cuCtxCreate", 11040, nullptr},
      {"cuEventElapsedTime", 2000, reinterpret_cast<void*>(cuEventElapsedTime)},
      FAKE_FUNCTIONS(FAKE_PLAIN, FAKE_BOTH, FAKE_BOTH)  //
      {"cuGraphInstantiate", 11000, reinterpret_cast<void*>(instantiateWithLog)},
      {"cuLaunchHostFunc", 13010, reinterpret_cast<void*>(cuLaunchHostFunc_v2)},
      {"cuMemcpyWithAttributesAsync", 13020, reinterpret_cast<void*>(cuMemcpyWithAttributesAsync)},
      {"cuFutureCopy", fake::kFutureVersion, reinterpret_cast<void*>(cuFutureCopy)},
      {"cuMemcpyDtoD", fake::kFutureVersion, reinterpret_cast<void*>(cuMemcpyDtoD_v9)},
      {"cuMemPrefetchAsync", fake::kFutureVersion, reinterpret_cast<void*>(cuMemPrefetchAsync_v9)},
      {"cuCtxGetDevice", 13000, reinterpret_cast<void*>(cuCtxGetDevice_v2)},
      {"cuCtxSynchronize", 13000, reinterpret_cast<void*>(cuCtxSynchronize_v2)},
      {"cuStreamGetCtx", 12050, reinterpret_cast<void*>(cuStreamGetCtx_v2),
       perThread<cuStreamGetCtx_v2>()}};

  if (symbol == nullptr || function == nullptr || version > fake::driverVersion() ||
      flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *function = nullptr;
  bool known = false;
  for (const EntryPoint& entry : kEntryPoints) {
    if (std::strcmp(entry.name, symbol) != 0) continue;
    known = true;
    if (entry.since > version) continue;
    const bool perThread =
        flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && entry.perThreadVariant != nullptr;
    *function = perThread ? entry.perThreadVariant : entry.function;
  }
  if (status != nullptr) {
    *status = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
              : known              ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                   : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}
