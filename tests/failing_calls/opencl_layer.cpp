// An OpenCL layer that fails a chosen call. First in OPENCL_LAYERS, it lies next to the driver.
#include <algorithm>
#include <cstring>
#include <tuple>

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include "failing_calls/failing_calls.h"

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

constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);
cl_icd_dispatch below;
cl_icd_dispatch layer;

template <auto kMember, class Result, class... Parameters>
Result callOrFail(Parameters... arguments) {
  if (failing_calls::countCall() == failing_calls::Failure::None)
    return (below.*kMember)(arguments...);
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

// NOLINTBEGIN(readability-*): OpenCL's names
extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info key, size_t size,
                                                                void* value, size_t* sizeOut) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (key != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) std::memcpy(value, &version, sizeof version);
  if (sizeOut) *sizeOut = sizeof version;
  return CL_SUCCESS;
}

extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries,
                                                             const cl_icd_dispatch* target,
                                                             cl_uint* entriesOut,
                                                             const cl_icd_dispatch** layerOut) {
  std::memcpy(&below, target, std::min(entries, kEntries) * sizeof(void*));
  layer = below;
#define FAILING_INSTALL(name) layer.cl##name = callOrFail<&cl_icd_dispatch::cl##name>;
  FAILING_FUNCTIONS(FAILING_INSTALL)
  *entriesOut = kEntries;
  *layerOut = &layer;
  return CL_SUCCESS;
}
// NOLINTEND(readability-*)
