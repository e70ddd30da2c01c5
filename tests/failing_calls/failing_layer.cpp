// An OpenCL layer that fails a chosen call.
#include <tuple>

#include "failing_calls/failing_calls.h"
#include "opencl_layer.h"

// Every call that allocates, builds, enqueues, waits or asks. Those that only count references
// are left out, since a driver has nothing there that could fail.
// clang-format off
#define FAILING_FUNCTIONS(F)                                                                       \
  F(BuildProgram) F(CloneKernel) F(CompileProgram) F(CreateBuffer) F(CreateBufferWithProperties)   \
  F(CreateCommandQueue) F(CreateCommandQueueWithProperties) F(CreateContext) F(CreateKernel)       \
  F(CreateProgramWithBinary) F(CreateProgramWithSource) F(CreateSubBuffer) F(CreateSubDevices)     \
  F(CreateUserEvent) F(EnqueueBarrierWithWaitList) F(EnqueueCopyBuffer) F(EnqueueCopyBufferRect)   \
  F(EnqueueFillBuffer) F(EnqueueMapBuffer) F(EnqueueMarkerWithWaitList)                            \
  F(EnqueueMigrateMemObjects) F(EnqueueNDRangeKernel) F(EnqueueReadBuffer)                         \
  F(EnqueueReadBufferRect) F(EnqueueUnmapMemObject) F(EnqueueWriteBuffer)                          \
  F(EnqueueWriteBufferRect) F(Finish) F(Flush) F(GetCommandQueueInfo) F(GetContextInfo)            \
  F(GetDeviceInfo) F(GetEventInfo) F(GetEventProfilingInfo) F(GetKernelArgInfo) F(GetKernelInfo)   \
  F(GetKernelWorkGroupInfo) F(GetMemObjectInfo) F(GetProgramBuildInfo) F(GetProgramInfo)           \
  F(LinkProgram) F(SetEventCallback) F(SetKernelArg) F(SetMemObjectDestructorCallback)             \
  F(SetUserEventStatus) F(WaitForEvents)
// clang-format on

namespace {

template <auto kMember, class Result, class... Parameters>
Result callOrFail(Parameters... arguments) {
  if (failing_calls::countCall() == failing_calls::Failure::None)
    return (opencl_layer::below.*kMember)(arguments...);
  if constexpr (std::is_pointer_v<Result>) {
    // A call that returns an object has its status as the last parameter.
    cl_int* status = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
    if (status) *status = CL_OUT_OF_RESOURCES;
    return nullptr;
  } else {
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace

void opencl_layer::install(cl_icd_dispatch& layer) {
#define FAILING_INSTALL(name) layer.cl##name = callOrFail<&cl_icd_dispatch::cl##name>;
  FAILING_FUNCTIONS(FAILING_INSTALL)
}
