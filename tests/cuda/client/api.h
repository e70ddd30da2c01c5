// The client calls the driver through this table, so that the same scenarios can run by every way
// that a program has of finding the driver's functions.
#pragma once

#include <string>

#include <cuda.h>

// Not Twofold's own list: a function missing from that one must not go missing here too.
// clang-format off
#define CLIENT_FUNCTIONS(F)                                                                        \
  F(CtxCreate) F(CtxDestroy) F(CtxPopCurrent) F(CtxPushCurrent) F(CtxSetCurrent) F(CtxSynchronize) \
  F(DeviceGet) F(DeviceGetAttribute) F(DeviceGetCount) F(DeviceGetDefaultMemPool) F(DeviceGetName) \
  F(DevicePrimaryCtxReset) F(DevicePrimaryCtxRetain) F(EventCreate) F(EventElapsedTime)            \
  F(EventQuery) F(EventRecord) F(EventSynchronize) F(FuncSetAttribute) F(GraphAddHostNode)         \
  F(GraphAddKernelNode) F(GraphCreate) F(GraphDestroy) F(GraphExecDestroy)                         \
  F(GraphExecKernelNodeSetParams) F(GraphExecUpdate) F(GraphGetNodes) F(GraphInstantiateWithFlags) \
  F(GraphLaunch) F(Init) F(KernelGetFunction) F(LaunchCooperativeKernel) F(LaunchHostFunc)         \
  F(LaunchKernel) F(LaunchKernelEx) F(LibraryGetGlobal) F(LibraryGetKernel) F(LibraryGetModule)    \
  F(LibraryLoadData) F(LibraryUnload) F(LinkAddData) F(LinkComplete) F(LinkCreate) F(LinkDestroy)  \
  F(MemAddressReserve) F(MemAlloc) F(MemAllocAsync) F(MemAllocFromPoolAsync) F(MemAllocManaged)    \
  F(MemAllocPitch) F(MemCreate) F(MemFree) F(MemFreeAsync) F(MemFreeHost) F(MemGetAddressRange)    \
  F(MemGetAllocationGranularity) F(MemHostAlloc) F(MemHostGetDevicePointer) F(MemHostRegister)     \
  F(MemHostUnregister) F(MemMap) F(MemSetAccess) F(Memcpy) F(Memcpy2D) F(Memcpy3DAsync)            \
  F(MemcpyAsync) F(MemcpyDtoD) F(MemcpyDtoDAsync) F(MemcpyDtoH) F(MemcpyDtoHAsync) F(MemcpyHtoD)   \
  F(MemcpyHtoDAsync) F(MemcpyPeer) F(MemsetD16Async) F(MemsetD2D32) F(MemsetD32) F(MemsetD8)       \
  F(ModuleGetFunction) F(ModuleGetGlobal) F(ModuleLoad) F(ModuleLoadData) F(ModuleLoadDataEx)      \
  F(ModuleLoadFatBinary) F(ModuleUnload) F(PointerGetAttribute) F(StreamAddCallback)               \
  F(StreamBeginCapture) F(StreamCreate) F(StreamDestroy) F(StreamEndCapture) F(StreamQuery)        \
  F(StreamSynchronize) F(StreamWaitEvent) F(StreamWaitValue32) F(StreamWriteValue32)
// clang-format on

namespace client {

struct Api {
#define CLIENT_DECLARE(name) decltype(&cu##name) name;  // NOLINT(bugprone-macro-parentheses)
  CLIENT_FUNCTIONS(CLIENT_DECLARE)
#undef CLIENT_DECLARE
};

extern const Api cu;

}  // namespace client
