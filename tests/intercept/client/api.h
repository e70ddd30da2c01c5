// The client calls OpenCL through this table, so that the same scenarios can run linked to the
// loader and through dlopen.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

// Not Twofold's own list: a function missing from that one must not go missing here too.
// clang-format off
#define CLIENT_FUNCTIONS(F)                                                                        \
  F(BuildProgram) F(CompileProgram) F(CreateBuffer) F(CreateCommandQueue) F(CreateContext)         \
  F(CreateImage) F(CreateKernel) F(CreateKernelsInProgram) F(CreateProgramWithBinary)              \
  F(CreateProgramWithSource) F(CreateSampler) F(CreateSubBuffer) F(CreateUserEvent)                \
  F(EnqueueBarrierWithWaitList) F(EnqueueCopyBuffer) F(EnqueueCopyBufferRect) F(EnqueueFillBuffer) \
  F(EnqueueMapBuffer) F(EnqueueMarkerWithWaitList) F(EnqueueNDRangeKernel) F(EnqueueReadBuffer)    \
  F(EnqueueReadBufferRect) F(EnqueueReadImage) F(EnqueueTask) F(EnqueueUnmapMemObject)             \
  F(EnqueueWriteBuffer) F(EnqueueWriteBufferRect) F(Finish) F(Flush) F(GetDeviceIDs)               \
  F(GetDeviceInfo) F(GetEventInfo) F(GetEventProfilingInfo)                                        \
  F(GetExtensionFunctionAddressForPlatform) F(GetKernelInfo) F(GetMemObjectInfo) F(GetPlatformIDs) \
  F(GetProgramBuildInfo) F(GetProgramInfo) F(LinkProgram) F(ReleaseCommandQueue) F(ReleaseContext) \
  F(ReleaseEvent) F(ReleaseKernel) F(ReleaseMemObject) F(ReleaseProgram) F(ReleaseSampler)         \
  F(RetainCommandQueue) F(RetainKernel) F(RetainMemObject) F(RetainProgram) F(SetEventCallback)    \
  F(SetKernelArg) F(SetMemObjectDestructorCallback) F(SetUserEventStatus) F(WaitForEvents) \
  F(SetKernelArgSVMPointer) F(SVMAlloc) F(GetExtensionFunctionAddress) F(EnqueueNativeKernel)
// clang-format on

namespace client {

struct Api {
#define CLIENT_DECLARE(name) decltype(&cl##name) name;  // NOLINT(bugprone-macro-parentheses)
  CLIENT_FUNCTIONS(CLIENT_DECLARE)
#undef CLIENT_DECLARE
};

extern const Api cl;

}  // namespace client
