// The driver's functions that have no hook, and why. A call of any other counts as unseen work.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace twofold::cuda {

/// These lists and hooked_functions.h cover the headers of every release up to this one.
inline constexpr int kAuditedVersion = 13050;

// clang-format off
/// They launch nothing, and neither read nor write memory that has a mirror. Each symbol also stands
/// for its earlier versions, and for their twins with per-thread default streams.
inline constexpr auto kHarmlessFunctions = std::to_array<std::string_view>({
    // They build or describe graphs, whose work is judged when they are launched.
    "cuDeviceGetGraphMemAttribute", "cuDeviceGraphMemTrim", "cuDeviceSetGraphMemAttribute",
    "cuGraphAddBatchMemOpNode", "cuGraphAddChildGraphNode", "cuGraphAddDependencies_v2",
    "cuGraphAddEmptyNode", "cuGraphAddEventRecordNode", "cuGraphAddEventWaitNode",
    "cuGraphAddExternalSemaphoresSignalNode", "cuGraphAddExternalSemaphoresWaitNode",
    "cuGraphAddHostNode", "cuGraphAddKernelNode_v2",
    "cuGraphAddMemcpyNode", "cuGraphAddMemsetNode",
    "cuGraphBatchMemOpNodeGetParams", "cuGraphBatchMemOpNodeSetParams",
    "cuGraphChildGraphNodeGetGraph", "cuGraphClone",
    "cuGraphCreate", "cuGraphDebugDotPrint", "cuGraphDestroy", "cuGraphDestroyNode",
    "cuGraphEventRecordNodeGetEvent", "cuGraphEventRecordNodeSetEvent",
    "cuGraphEventWaitNodeGetEvent", "cuGraphEventWaitNodeSetEvent",
    "cuGraphExecBatchMemOpNodeSetParams", "cuGraphExecExternalSemaphoresSignalNodeSetParams",
    "cuGraphExecExternalSemaphoresWaitNodeSetParams", "cuGraphExecGetFlags", "cuGraphExecGetId",
    "cuGraphExternalSemaphoresSignalNodeGetParams", "cuGraphExternalSemaphoresSignalNodeSetParams",
    "cuGraphExternalSemaphoresWaitNodeGetParams", "cuGraphExternalSemaphoresWaitNodeSetParams",
    "cuGraphGetEdges_v2", "cuGraphGetId", "cuGraphGetNodes", "cuGraphGetRootNodes",
    "cuGraphHostNodeGetParams", "cuGraphHostNodeSetParams", "cuGraphKernelNodeCopyAttributes",
    "cuGraphKernelNodeGetAttribute", "cuGraphKernelNodeGetParams_v2",
    "cuGraphKernelNodeSetAttribute", "cuGraphKernelNodeSetParams_v2",
    "cuGraphMemcpyNodeGetParams",
    "cuGraphMemcpyNodeSetParams", "cuGraphMemsetNodeGetParams", "cuGraphMemsetNodeSetParams",
    "cuGraphNodeFindInClone", "cuGraphNodeGetContainingGraph", "cuGraphNodeGetDependencies_v2",
    "cuGraphNodeGetDependentNodes_v2", "cuGraphNodeGetEnabled", "cuGraphNodeGetLocalId",
    "cuGraphNodeGetParams", "cuGraphNodeGetToolsId", "cuGraphNodeGetType",
    "cuGraphNodeSetParams_v2", "cuGraphReleaseUserObject", "cuGraphRemoveDependencies_v2",
    "cuGraphRetainUserObject", "cuGraphUpload", "cuUserObjectCreate", "cuUserObjectRelease",
    "cuUserObjectRetain",
    // Only launches that run unprotected can reach arrays, textures and the memory of other APIs.
    "cuArray3DCreate", "cuArray3DGetDescriptor_v2", "cuArrayCreate", "cuArrayDestroy",
    "cuArrayGetDescriptor_v2", "cuArrayGetMemoryRequirements", "cuArrayGetPlane",
    "cuArrayGetSparseProperties", "cuDestroyExternalMemory", "cuDestroyExternalSemaphore",
    "cuEGLStreamConsumerAcquireFrame", "cuEGLStreamConsumerConnect",
    "cuEGLStreamConsumerConnectWithFlags", "cuEGLStreamConsumerDisconnect",
    "cuEGLStreamConsumerReleaseFrame", "cuEGLStreamProducerConnect",
    "cuEGLStreamProducerDisconnect", "cuEGLStreamProducerPresentFrame",
    "cuEGLStreamProducerReturnFrame", "cuExternalMemoryGetMappedMipmappedArray", "cuGLCtxCreate_v2",
    "cuGLGetDevices_v2", "cuGLInit", "cuGLMapBufferObject_v2", "cuGLMapBufferObjectAsync_v2",
    "cuGLRegisterBufferObject", "cuGLSetBufferObjectMapFlags", "cuGLUnmapBufferObject",
    "cuGLUnmapBufferObjectAsync", "cuGLUnregisterBufferObject", "cuGraphicsEGLRegisterImage",
    "cuGraphicsGLRegisterBuffer", "cuGraphicsGLRegisterImage", "cuGraphicsMapResources",
    "cuGraphicsResourceGetMappedEglFrame", "cuGraphicsResourceGetMappedMipmappedArray",
    "cuGraphicsResourceGetMappedPointer", "cuGraphicsResourceSetMapFlags_v2",
    "cuGraphicsSubResourceGetMappedArray", "cuGraphicsUnmapResources",
    "cuGraphicsUnregisterResource", "cuGraphicsVDPAURegisterOutputSurface",
    "cuGraphicsVDPAURegisterVideoSurface", "cuImportExternalMemory", "cuImportExternalSemaphore",
    "cuMemMapArrayAsync", "cuMemcpyAtoA_v2", "cuMemcpyAtoH_v2", "cuMemcpyAtoHAsync_v2",
    "cuMemcpyHtoA_v2", "cuMemcpyHtoAAsync_v2", "cuMipmappedArrayDestroy",
    "cuMipmappedArrayGetLevel", "cuMipmappedArrayGetMemoryRequirements",
    "cuMipmappedArrayGetSparseProperties", "cuSurfObjectGetResourceDesc", "cuSurfRefGetArray",
    "cuSurfRefSetArray", "cuTensorMapEncodeIm2col", "cuTensorMapEncodeIm2colWide",
    "cuTensorMapEncodeTiled", "cuTensorMapReplaceAddress", "cuTensorMapSetAllocationClass",
    "cuTexObjectGetResourceDesc", "cuTexObjectGetResourceViewDesc", "cuTexObjectGetTextureDesc",
    "cuTexRefCreate", "cuTexRefDestroy", "cuTexRefGetAddress_v2", "cuTexRefGetAddressMode",
    "cuTexRefGetArray", "cuTexRefGetBorderColor", "cuTexRefGetFilterMode", "cuTexRefGetFlags",
    "cuTexRefGetFormat", "cuTexRefGetMaxAnisotropy", "cuTexRefGetMipmapFilterMode",
    "cuTexRefGetMipmapLevelBias", "cuTexRefGetMipmapLevelClamp", "cuTexRefGetMipmappedArray",
    "cuTexRefSetAddress_v2", "cuTexRefSetAddress2D_v3", "cuTexRefSetAddressMode",
    "cuTexRefSetArray", "cuTexRefSetBorderColor", "cuTexRefSetFilterMode", "cuTexRefSetFlags",
    "cuTexRefSetFormat", "cuTexRefSetMaxAnisotropy", "cuTexRefSetMipmapFilterMode",
    "cuTexRefSetMipmapLevelBias", "cuTexRefSetMipmapLevelClamp", "cuTexRefSetMipmappedArray",
    "cuVDPAUCtxCreate_v2", "cuVDPAUGetDevice", "cuWGLGetDevice",
    // They manage or describe memory, and give no kernel a new address.
    "cuFlushGPUDirectRDMAWrites", "cuIpcGetEventHandle", "cuIpcOpenEventHandle",
    "cuLogicalEndpointAddDevice", "cuLogicalEndpointCreate", "cuLogicalEndpointDestroy",
    "cuLogicalEndpointExport", "cuLogicalEndpointGetLimits", "cuLogicalEndpointIdRelease",
    "cuLogicalEndpointIdReserve", "cuLogicalEndpointImport", "cuLogicalEndpointQuery",
    "cuLogicalEndpointUnbind", "cuMemAdvise_v2", "cuMemAllocHost",
    "cuMemDiscardAndPrefetchBatchAsync", "cuMemDiscardBatchAsync", "cuMemFreeHost",
    "cuMemGetAccess", "cuMemGetAllocationGranularity", "cuMemGetAllocationPropertiesFromHandle",
    "cuMemGetDefaultMemPool", "cuMemGetInfo", "cuMemGetLocationInfo", "cuMemGetMemPool",
    "cuMemHostGetDevicePointer", "cuMemHostGetFlags", "cuMemHostUnregister",
    "cuMemImportFromShareableHandle", "cuMemPoolDestroy", "cuMemPoolExportPointer",
    "cuMemPoolExportToShareableHandle", "cuMemPoolGetAccess", "cuMemPoolGetAttribute",
    "cuMemPoolImportFromShareableHandle", "cuMemPoolSetAttribute", "cuMemPoolTrimTo",
    "cuMemPrefetchAsync_v2", "cuMemPrefetchBatchAsync", "cuMemRangeGetAttribute",
    "cuMemRangeGetAttributes", "cuMemSetMemPool", "cuMulticastAddDevice", "cuMulticastBindAddr_v2",
    "cuMulticastBindMem_v2", "cuMulticastCreate", "cuMulticastGetGranularity", "cuMulticastUnbind",
    // They prepare, describe or link kernels.
    "cuFuncGetAttribute", "cuFuncGetModule", "cuFuncGetName", "cuFuncGetParamCount",
    "cuFuncGetParamInfo", "cuFuncIsLoaded", "cuFuncLoad", "cuFuncSetAttribute",
    "cuFuncSetBlockShape", "cuFuncSetCacheConfig", "cuFuncSetSharedMemConfig",
    "cuFuncSetSharedSize", "cuKernelGetAttribute", "cuKernelGetLibrary", "cuKernelGetName",
    "cuKernelGetParamCount", "cuKernelGetParamInfo", "cuKernelSetAttribute",
    "cuKernelSetCacheConfig", "cuLibraryEnumerateKernels", "cuLibraryGetKernelCount",
    "cuLibraryGetUnifiedFunction", "cuLinkCreate_v2",
    "cuModuleEnumerateFunctions", "cuModuleGetFunctionCount",
    "cuModuleGetLoadingMode", "cuOccupancyAvailableDynamicSMemPerBlock",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", "cuOccupancyMaxPotentialBlockSize",
    "cuOccupancyMaxPotentialBlockSizeWithFlags", "cuOccupancyMaxPotentialClusterSize",
    "cuParamSetSize", "cuParamSetTexRef", "cuParamSetf", "cuParamSeti", "cuParamSetv",
    // They create, describe or order streams and events, and show the host no result.
    "cuEventCreate", "cuEventCreateFromEGLSync", "cuEventElapsedTime_v2", "cuStreamAttachMemAsync",
    "cuStreamCopyAttributes", "cuStreamCreate", "cuStreamCreateWithPriority",
    "cuStreamGetAttribute", "cuStreamGetCaptureInfo_v3", "cuStreamGetCtx_v2",
    "cuStreamGetDevResource", "cuStreamGetDevice", "cuStreamGetFlags", "cuStreamGetGreenCtx",
    "cuStreamGetId", "cuStreamGetPriority", "cuStreamIsCapturing", "cuStreamSetAttribute",
    "cuStreamUpdateCaptureDependencies_v2", "cuThreadExchangeStreamCaptureMode",
    // They concern the driver, its devices and its contexts.
    "cuCheckpointOperationComplete", "cuCheckpointProcessCheckpoint",
    "cuCheckpointProcessGetRestoreThreadId", "cuCheckpointProcessGetState",
    "cuCheckpointProcessLock", "cuCheckpointProcessRestore", "cuCheckpointProcessUnlock",
    "cuCoredumpDeregisterCompleteCallback", "cuCoredumpDeregisterStartCallback",
    "cuCoredumpGetAttribute", "cuCoredumpGetAttributeGlobal", "cuCoredumpRegisterCompleteCallback",
    "cuCoredumpRegisterStartCallback", "cuCoredumpSetAttribute", "cuCoredumpSetAttributeGlobal",
    "cuCtxAttach", "cuCtxCreate_v4", "cuCtxDisablePeerAccess", "cuCtxFromGreenCtx",
    "cuCtxGetApiVersion", "cuCtxGetCacheConfig", "cuCtxGetCurrent", "cuCtxGetDevice_v2",
    "cuCtxGetExecAffinity", "cuCtxGetFlags", "cuCtxGetId", "cuCtxGetLimit",
    "cuCtxGetSharedMemConfig", "cuCtxGetStreamPriorityRange", "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2", "cuCtxResetPersistingL2Cache", "cuCtxSetCacheConfig", "cuCtxSetCurrent",
    "cuCtxSetFlags", "cuCtxSetLimit", "cuCtxSetSharedMemConfig", "cuDevResourceGenerateDesc",
    "cuDevSmResourceSplit", "cuDevSmResourceSplitByCount", "cuDeviceCanAccessPeer",
    "cuDeviceComputeCapability", "cuDeviceGet", "cuDeviceGetByPCIBusId", "cuDeviceGetCliqueCount",
    "cuDeviceGetCliqueInfo", "cuDeviceGetCount", "cuDeviceGetDefaultMemPool",
    "cuDeviceGetDevResource", "cuDeviceGetExecAffinitySupport", "cuDeviceGetFabricClusterUuid",
    "cuDeviceGetHostAtomicCapabilities", "cuDeviceGetLuid", "cuDeviceGetMemPool", "cuDeviceGetName",
    "cuDeviceGetNvSciSyncAttributes", "cuDeviceGetP2PAtomicCapabilities", "cuDeviceGetP2PAttribute",
    "cuDeviceGetPCIBusId", "cuDeviceGetProperties", "cuDeviceGetTexture1DLinearMaxWidth",
    "cuDeviceGetUuid_v2", "cuDevicePrimaryCtxGetState", "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxSetFlags_v2", "cuDeviceRegisterAsyncNotification", "cuDeviceSetMemPool",
    "cuDeviceTotalMem_v2", "cuDeviceUnregisterAsyncNotification", "cuDriverGetVersion",
    "cuGetErrorName", "cuGetErrorString", "cuGetExportTable", "cuGreenCtxCreate",
    "cuGreenCtxGetDevResource", "cuGreenCtxGetId", "cuGreenCtxStreamCreate", "cuGreenCtxWaitEvent",
    "cuInit", "cuLogsCurrent", "cuLogsDumpToFile", "cuLogsDumpToMemory", "cuLogsRegisterCallback",
    "cuLogsUnregisterCallback", "cuProfilerInitialize", "cuProfilerStart", "cuProfilerStop",
});

/// Twofold knows these symbols, and leaves them to count as unseen work.
inline constexpr auto kUnfollowedFunctions = std::to_array<std::string_view>({
    // Their first versions take addresses of 32 bits, which cannot name the program's memory.
    "cuMemAllocPitch", "cuMemAlloc", "cuMemFree", "cuMemGetAddressRange", "cuMemcpy2DAsync",
    "cuMemcpy2DUnaligned", "cuMemcpy2D", "cuMemcpy3DAsync", "cuMemcpy3D", "cuMemcpyAtoD",
    "cuMemcpyDtoA", "cuMemcpyDtoDAsync", "cuMemcpyDtoD", "cuMemcpyDtoHAsync", "cuMemcpyDtoH",
    "cuMemcpyHtoDAsync", "cuMemcpyHtoD", "cuMemsetD16", "cuMemsetD2D16", "cuMemsetD2D32",
    "cuMemsetD2D8", "cuMemsetD32", "cuMemsetD8", "cuModuleGetGlobal",
    // They hand work or memory to another API or machine.
    "cuFabricCpyBatchAsync", "cuLogicalEndpointBindAddr", "cuLogicalEndpointBindMem",
    "cuStreamBeginCaptureToCig", "cuStreamEndCaptureToCig",
});
// clang-format on

/// A symbol such as cuMemcpyHtoD_v2_ptds, taken apart.
struct SymbolName {
  constexpr explicit SymbolName(std::string_view symbol) : withoutFlavour(symbol) {
    if (symbol.ends_with("_ptsz") || symbol.ends_with("_ptds"))
      withoutFlavour.remove_suffix(std::string_view("_ptsz").size());
    name = withoutFlavour.substr(0, withoutFlavour.find("_v"));
    suffix = withoutFlavour.substr(name.size());
  }

  std::string_view withoutFlavour;
  std::string_view name;
  /// Empty for the first version.
  std::string_view suffix;
};

/// Takes a symbol, or a name as cuGetProcAddress does.
inline bool isHarmless(std::string_view symbol) {
  const SymbolName wanted(symbol);
  return std::ranges::any_of(kHarmlessFunctions, [&](std::string_view listed) {
    if (!listed.starts_with(wanted.name)) return false;
    const SymbolName newest(listed);
    return newest.name == wanted.name && wanted.suffix.size() <= newest.suffix.size() &&
           wanted.suffix <= newest.suffix;
  });
}

}  // namespace twofold::cuda
