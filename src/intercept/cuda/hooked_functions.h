// The driver's functions that have a hook: the exported symbol, the name and version under which
// cuGetProcAddress gives it, and how many parameters it has.
#pragma once

// clang-format off
#define TWOFOLD_PLAIN_CUDA_HOOKS(X) \
  X(cuGetProcAddress, cuGetProcAddress, 11030, 4) \
  X(cuGetProcAddress_v2, cuGetProcAddress, 12000, 5) \
  X(cuCtxDestroy, cuCtxDestroy, 2000, 1) \
  X(cuCtxDestroy_v2, cuCtxDestroy, 4000, 1) \
  X(cuCtxDetach, cuCtxDetach, 2000, 1) \
  X(cuCtxRecordEvent, cuCtxRecordEvent, 12050, 2) \
  X(cuGreenCtxRecordEvent, cuGreenCtxRecordEvent, 12040, 2) \
  X(cuGreenCtxDestroy, cuGreenCtxDestroy, 12040, 1) \
  X(cuCtxEnablePeerAccess, cuCtxEnablePeerAccess, 4000, 2) \
  X(cuCtxSynchronize, cuCtxSynchronize, 2000, 0) \
  X(cuCtxSynchronize_v2, cuCtxSynchronize, 13000, 1) \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, 1) \
  X(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, 1) \
  X(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, 1) \
  X(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, 1) \
  X(cuModuleLoad, cuModuleLoad, 2000, 2) \
  X(cuModuleLoadData, cuModuleLoadData, 2000, 2) \
  X(cuModuleLoadDataEx, cuModuleLoadDataEx, 2010, 5) \
  X(cuModuleLoadFatBinary, cuModuleLoadFatBinary, 2000, 2) \
  X(cuModuleUnload, cuModuleUnload, 2000, 1) \
  X(cuModuleGetFunction, cuModuleGetFunction, 2000, 3) \
  X(cuModuleGetGlobal_v2, cuModuleGetGlobal, 3020, 4) \
  X(cuLibraryLoadData, cuLibraryLoadData, 12000, 8) \
  X(cuLibraryLoadFromFile, cuLibraryLoadFromFile, 12000, 8) \
  X(cuLibraryUnload, cuLibraryUnload, 12000, 1) \
  X(cuLibraryGetKernel, cuLibraryGetKernel, 12000, 3) \
  X(cuLibraryGetModule, cuLibraryGetModule, 12000, 2) \
  X(cuLibraryGetGlobal, cuLibraryGetGlobal, 12000, 4) \
  X(cuLinkAddData, cuLinkAddData, 5050, 8) \
  X(cuLinkAddData_v2, cuLinkAddData, 6050, 8) \
  X(cuLinkAddFile, cuLinkAddFile, 5050, 6) \
  X(cuLinkAddFile_v2, cuLinkAddFile, 6050, 6) \
  X(cuLinkComplete, cuLinkComplete, 5050, 3) \
  X(cuLinkDestroy, cuLinkDestroy, 5050, 1) \
  X(cuKernelGetFunction, cuKernelGetFunction, 12000, 2) \
  X(cuMemAlloc_v2, cuMemAlloc, 3020, 2) \
  X(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, 5) \
  X(cuMemPoolCreate, cuMemPoolCreate, 11020, 2) \
  X(cuMemFree_v2, cuMemFree, 3020, 1) \
  X(cuMemGetAddressRange_v2, cuMemGetAddressRange, 3020, 3) \
  X(cuMemGetInfo_v2, cuMemGetInfo, 3020, 2) \
  X(cuPointerGetAttribute, cuPointerGetAttribute, 4000, 3) \
  X(cuPointerGetAttributes, cuPointerGetAttributes, 7000, 4) \
  X(cuIpcGetMemHandle, cuIpcGetMemHandle, 4010, 2) \
  X(cuCtxGetDevResource, cuCtxGetDevResource, 12040, 3) \
  X(cuCtxWaitEvent, cuCtxWaitEvent, 12050, 2) \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, 2000, 3) \
  X(cuOccupancyMaxActiveClusters, cuOccupancyMaxActiveClusters, 11070, 3) \
  X(cuMemAddressReserve, cuMemAddressReserve, 10020, 5) \
  X(cuMemAddressFree, cuMemAddressFree, 10020, 2) \
  X(cuMemCreate, cuMemCreate, 10020, 4) \
  X(cuMemRelease, cuMemRelease, 10020, 1) \
  X(cuMemMap, cuMemMap, 10020, 5) \
  X(cuMemUnmap, cuMemUnmap, 10020, 2) \
  X(cuMemSetAccess, cuMemSetAccess, 10020, 4) \
  X(cuMemExportToShareableHandle, cuMemExportToShareableHandle, 10020, 4) \
  X(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, 2) \
  X(cuMemGetHandleForAddressRange, cuMemGetHandleForAddressRange, 11070, 5) \
  X(cuMemPoolSetAccess, cuMemPoolSetAccess, 11020, 3) \
  X(cuPointerSetAttribute, cuPointerSetAttribute, 6000, 3) \
  X(cuIpcOpenMemHandle, cuIpcOpenMemHandle, 4010, 3) \
  X(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle, 11000, 3) \
  X(cuIpcCloseMemHandle, cuIpcCloseMemHandle, 4010, 1) \
  X(cuMemAllocHost_v2, cuMemAllocHost, 3020, 2) \
  X(cuMemHostAlloc, cuMemHostAlloc, 2020, 3) \
  X(cuMemHostRegister, cuMemHostRegister, 4000, 3) \
  X(cuMemHostRegister_v2, cuMemHostRegister, 6050, 3) \
  X(cuMemHostGetDevicePointer_v2, cuMemHostGetDevicePointer, 3020, 3) \
  X(cuMemAllocManaged, cuMemAllocManaged, 6000, 3) \
  X(cuMemPoolImportPointer, cuMemPoolImportPointer, 11020, 3) \
  X(cuExternalMemoryGetMappedBuffer, cuExternalMemoryGetMappedBuffer, 10000, 3) \
  X(cuGraphicsResourceGetMappedPointer_v2, cuGraphicsResourceGetMappedPointer, 3020, 3) \
  X(cuLibraryGetManaged, cuLibraryGetManaged, 12000, 4) \
  X(cuArrayCreate_v2, cuArrayCreate, 3020, 2) \
  X(cuArray3DCreate_v2, cuArray3DCreate, 3020, 2) \
  X(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, 3) \
  X(cuTexObjectCreate, cuTexObjectCreate, 5000, 4) \
  X(cuTexObjectDestroy, cuTexObjectDestroy, 5000, 1) \
  X(cuSurfObjectCreate, cuSurfObjectCreate, 5000, 2) \
  X(cuSurfObjectDestroy, cuSurfObjectDestroy, 5000, 1) \
  X(cuModuleGetTexRef, cuModuleGetTexRef, 2000, 3) \
  X(cuModuleGetSurfRef, cuModuleGetSurfRef, 3000, 3) \
  X(cuGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams, 11010, 3) \
  X(cuGraphExecHostNodeSetParams, cuGraphExecHostNodeSetParams, 10020, 3) \
  X(cuGraphExecEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent, 11010, 3) \
  X(cuGraphExecEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent, 11010, 3) \
  X(cuStreamDestroy, cuStreamDestroy, 2000, 1) \
  X(cuStreamDestroy_v2, cuStreamDestroy, 4000, 1) \
  X(cuEventSynchronize, cuEventSynchronize, 2000, 1) \
  X(cuEventQuery, cuEventQuery, 2000, 1) \
  X(cuEventDestroy, cuEventDestroy, 2000, 1) \
  X(cuEventDestroy_v2, cuEventDestroy, 4000, 1) \
  X(cuLaunch, cuLaunch, 2000, 1) \
  X(cuLaunchGrid, cuLaunchGrid, 2000, 3) \
  X(cuLaunchGridAsync, cuLaunchGridAsync, 2000, 4) \
  X(cuLaunchCooperativeKernelMultiDevice, cuLaunchCooperativeKernelMultiDevice, 9000, 3) \
  X(cuGraphAddNode, cuGraphAddNode, 12020, 5) \
  X(cuGraphAddNode_v2, cuGraphAddNode, 12030, 6) \
  X(cuGraphAddNode_v3, cuGraphAddNode, 13040, 6) \
  X(cuGraphConditionalHandleCreate, cuGraphConditionalHandleCreate, 12030, 5) \
  X(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode, 11040, 5) \
  X(cuGraphAddMemFreeNode, cuGraphAddMemFreeNode, 11040, 5) \
  X(cuGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams, 11040, 2) \
  X(cuGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams, 11040, 2) \
  X(cuGraphInstantiate, cuGraphInstantiate, 10000, 5) \
  X(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, 5) \
  X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, 3) \
  X(cuGraphExecDestroy, cuGraphExecDestroy, 10000, 1) \
  X(cuGraphExecUpdate, cuGraphExecUpdate, 10020, 4) \
  X(cuGraphExecUpdate_v2, cuGraphExecUpdate, 12000, 3) \
  X(cuGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams, 10010, 3) \
  X(cuGraphExecKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams, 12000, 3) \
  X(cuGraphExecMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams, 10020, 4) \
  X(cuGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams, 10020, 4) \
  X(cuGraphExecNodeSetParams, cuGraphExecNodeSetParams, 12020, 3) \
  X(cuGraphNodeSetEnabled, cuGraphNodeSetEnabled, 11060, 3)

/// These have a twin for per-thread default streams, whose symbol has the last entry as a suffix.
#define TWOFOLD_STREAM_CUDA_HOOKS(X) \
  X(cuMemAllocAsync, cuMemAllocAsync, 11020, 3, _ptsz) \
  X(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, 4, _ptsz) \
  X(cuMemFreeAsync, cuMemFreeAsync, 11020, 2, _ptsz) \
  X(cuMemcpy, cuMemcpy, 4000, 3, _ptds) \
  X(cuMemcpyAsync, cuMemcpyAsync, 4000, 4, _ptsz) \
  X(cuMemcpyPeer, cuMemcpyPeer, 4000, 5, _ptds) \
  X(cuMemcpyPeerAsync, cuMemcpyPeerAsync, 4000, 6, _ptsz) \
  X(cuMemcpyHtoD_v2, cuMemcpyHtoD, 3020, 3, _ptds) \
  X(cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync, 3020, 4, _ptsz) \
  X(cuMemcpyDtoH_v2, cuMemcpyDtoH, 3020, 3, _ptds) \
  X(cuMemcpyDtoHAsync_v2, cuMemcpyDtoHAsync, 3020, 4, _ptsz) \
  X(cuMemcpyDtoD_v2, cuMemcpyDtoD, 3020, 3, _ptds) \
  X(cuMemcpyDtoDAsync_v2, cuMemcpyDtoDAsync, 3020, 4, _ptsz) \
  X(cuMemcpyDtoA_v2, cuMemcpyDtoA, 3020, 4, _ptds) \
  X(cuMemcpyAtoD_v2, cuMemcpyAtoD, 3020, 4, _ptds) \
  X(cuMemcpy2D_v2, cuMemcpy2D, 3020, 1, _ptds) \
  X(cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned, 3020, 1, _ptds) \
  X(cuMemcpy2DAsync_v2, cuMemcpy2DAsync, 3020, 2, _ptsz) \
  X(cuMemcpy3D_v2, cuMemcpy3D, 3020, 1, _ptds) \
  X(cuMemcpy3DAsync_v2, cuMemcpy3DAsync, 3020, 2, _ptsz) \
  X(cuMemcpy3DPeer, cuMemcpy3DPeer, 4000, 1, _ptds) \
  X(cuMemcpy3DPeerAsync, cuMemcpy3DPeerAsync, 4000, 2, _ptsz) \
  X(cuMemcpyBatchAsync, cuMemcpyBatchAsync, 12080, 9, _ptsz) \
  X(cuMemcpyBatchAsync_v2, cuMemcpyBatchAsync, 13000, 8, _ptsz) \
  X(cuMemcpy3DBatchAsync, cuMemcpy3DBatchAsync, 12080, 5, _ptsz) \
  X(cuMemcpy3DBatchAsync_v2, cuMemcpy3DBatchAsync, 13000, 4, _ptsz) \
  X(cuMemcpyWithAttributesAsync, cuMemcpyWithAttributesAsync, 13020, 5, _ptsz) \
  X(cuMemcpy3DWithAttributesAsync, cuMemcpy3DWithAttributesAsync, 13020, 3, _ptsz) \
  X(cuMemBatchDecompressAsync, cuMemBatchDecompressAsync, 12060, 5, _ptsz) \
  X(cuMemsetD8_v2, cuMemsetD8, 3020, 3, _ptds) \
  X(cuMemsetD16_v2, cuMemsetD16, 3020, 3, _ptds) \
  X(cuMemsetD32_v2, cuMemsetD32, 3020, 3, _ptds) \
  X(cuMemsetD8Async, cuMemsetD8Async, 3020, 4, _ptsz) \
  X(cuMemsetD16Async, cuMemsetD16Async, 3020, 4, _ptsz) \
  X(cuMemsetD32Async, cuMemsetD32Async, 3020, 4, _ptsz) \
  X(cuMemsetD2D8_v2, cuMemsetD2D8, 3020, 5, _ptds) \
  X(cuMemsetD2D16_v2, cuMemsetD2D16, 3020, 5, _ptds) \
  X(cuMemsetD2D32_v2, cuMemsetD2D32, 3020, 5, _ptds) \
  X(cuMemsetD2D8Async, cuMemsetD2D8Async, 3020, 6, _ptsz) \
  X(cuMemsetD2D16Async, cuMemsetD2D16Async, 3020, 6, _ptsz) \
  X(cuMemsetD2D32Async, cuMemsetD2D32Async, 3020, 6, _ptsz) \
  X(cuStreamWriteValue32, cuStreamWriteValue32, 8000, 4, _ptsz) \
  X(cuStreamWriteValue64, cuStreamWriteValue64, 9000, 4, _ptsz) \
  X(cuStreamBatchMemOp, cuStreamBatchMemOp, 8000, 4, _ptsz) \
  X(cuStreamWriteValue32_v2, cuStreamWriteValue32, 11070, 4, _ptsz) \
  X(cuStreamWriteValue64_v2, cuStreamWriteValue64, 11070, 4, _ptsz) \
  X(cuStreamBatchMemOp_v2, cuStreamBatchMemOp, 11070, 4, _ptsz) \
  X(cuStreamWaitValue32, cuStreamWaitValue32, 8000, 4, _ptsz) \
  X(cuStreamWaitValue64, cuStreamWaitValue64, 9000, 4, _ptsz) \
  X(cuStreamWaitValue32_v2, cuStreamWaitValue32, 11070, 4, _ptsz) \
  X(cuStreamWaitValue64_v2, cuStreamWaitValue64, 11070, 4, _ptsz) \
  X(cuWaitExternalSemaphoresAsync, cuWaitExternalSemaphoresAsync, 10000, 4, _ptsz) \
  X(cuStreamSynchronize, cuStreamSynchronize, 2000, 1, _ptsz) \
  X(cuStreamQuery, cuStreamQuery, 2000, 1, _ptsz) \
  X(cuStreamAddCallback, cuStreamAddCallback, 5000, 4, _ptsz) \
  X(cuLaunchHostFunc, cuLaunchHostFunc, 10000, 3, _ptsz) \
  X(cuLaunchHostFunc_v2, cuLaunchHostFunc, 13010, 4, _ptsz) \
  X(cuSignalExternalSemaphoresAsync, cuSignalExternalSemaphoresAsync, 10000, 4, _ptsz) \
  X(cuStreamWaitEvent, cuStreamWaitEvent, 3020, 3, _ptsz) \
  X(cuEventRecord, cuEventRecord, 2000, 2, _ptsz) \
  X(cuEventRecordWithFlags, cuEventRecordWithFlags, 11010, 3, _ptsz) \
  X(cuLaunchKernel, cuLaunchKernel, 4000, 11, _ptsz) \
  X(cuLaunchKernelEx, cuLaunchKernelEx, 11060, 4, _ptsz) \
  X(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, 9000, 10, _ptsz) \
  X(cuStreamBeginCapture, cuStreamBeginCapture, 10000, 1, _ptsz) \
  X(cuStreamBeginCapture_v2, cuStreamBeginCapture, 10010, 2, _ptsz) \
  X(cuStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, 12030, 6, _ptsz) \
  X(cuStreamBeginRecaptureToGraph, cuStreamBeginRecaptureToGraph, 13030, 5, _ptsz) \
  X(cuStreamEndCapture, cuStreamEndCapture, 10000, 2, _ptsz) \
  X(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000, 3, _ptsz) \
  X(cuGraphLaunch, cuGraphLaunch, 10000, 2, _ptsz)
// clang-format on
