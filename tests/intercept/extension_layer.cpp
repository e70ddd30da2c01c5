// An OpenCL layer that offers extension functions, some of which nobody knows yet. Each clears the
// first word of some buffers behind Twofold's back, as another API might.
#include <span>
#include <string_view>

#include "opencl_layer.h"

namespace {

cl_int clear(cl_command_queue queue, cl_uint count, const cl_mem* buffers) {
  const cl_uint zero = 0;
  cl_int status = CL_SUCCESS;
  for (cl_mem buffer : std::span(buffers, count)) {
    if (status != CL_SUCCESS) break;
    status = opencl_layer::below.clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof zero, &zero,
                                                      0, nullptr, nullptr);
  }
  return status;
}

cl_int clearWithQueueLast(cl_uint count, const cl_mem* buffers, cl_command_queue queue) {
  return clear(queue, count, buffers);
}

cl_int release(cl_command_queue queue, cl_uint count, const cl_mem* buffers, cl_uint /*waits*/,
               const cl_event* /*waitList*/, cl_event* /*event*/) {
  return clear(queue, count, buffers);
}

void* find(const char* name) {
  const std::string_view wanted = name;
  if (wanted == "clClearFUTURE") return reinterpret_cast<void*>(clearWithQueueLast);
  const bool isCommand =
      wanted == "clEnqueueClearFUTURE" || wanted == "clEnqueueReleaseExternalMemObjectsKHR";
  return isCommand ? reinterpret_cast<void*>(release) : nullptr;
}

}  // namespace

void opencl_layer::install(cl_icd_dispatch& layer) {
  layer.clGetExtensionFunctionAddress = find;
  layer.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
    return find(name);
  };
}
