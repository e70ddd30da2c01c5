// An OpenCL layer that makes the device worse, as the environment says:
//   DEVICE_BYTES=N        it has only so much memory for buffers
//   ERRS_AFTER_REPLAYS=N  after so many replays, each of the program's launches leaves a wrong word
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "opencl_layer.h"

namespace {

using opencl_layer::below;

struct Buffer {
  size_t bytes = 0;
  size_t references = 1;
};

std::mutex mutex;
// Never destroyed: buffers are released until the process ends.
auto& buffers = *new std::map<cl_mem, Buffer>;
auto& firstArguments = *new std::map<cl_kernel, cl_mem>;
size_t replays = 0;

size_t setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? std::stoull(value) : SIZE_MAX;
}

cl_mem createBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                    cl_int* status) {
  const std::scoped_lock lock(mutex);
  size_t total = size;
  for (const auto& [handle, buffer] : buffers) total += buffer.bytes;
  if (total > setting("DEVICE_BYTES")) {
    std::puts("out of memory");
    if (status) *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return nullptr;
  }
  cl_mem created = below.clCreateBuffer(context, flags, size, host, status);
  if (created) buffers[created] = {size};
  return created;
}

void countReference(cl_mem memory, bool isNew) {
  const std::scoped_lock lock(mutex);
  const auto row = buffers.find(memory);
  if (row == buffers.end()) return;
  isNew ? ++row->second.references : --row->second.references;
  if (row->second.references == 0) buffers.erase(row);
}

cl_int setArgument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (index == 0 && size == sizeof(cl_mem) && value) {
    const std::scoped_lock lock(mutex);
    firstArguments[kernel] = *static_cast<const cl_mem*>(value);
  }
  return below.clSetKernelArg(kernel, index, size, value);
}

// Of the queues in these tests, only that of the replays profiles.
void afterLaunch(cl_command_queue queue, cl_kernel kernel) {
  cl_command_queue_properties properties = 0;
  below.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, nullptr);
  std::string name(64, '\0');
  below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  const std::scoped_lock lock(mutex);
  if ((properties & CL_QUEUE_PROFILING_ENABLE) != 0) {
    replays += name.starts_with("advance") ? 1 : 0;
  } else if (replays >= setting("ERRS_AFTER_REPLAYS")) {
    const cl_uint wrong = 0xBAD;
    below.clEnqueueFillBuffer(queue, firstArguments.at(kernel), &wrong, sizeof wrong, 0,
                              sizeof wrong, 0, nullptr, nullptr);
  }
}

}  // namespace

void opencl_layer::install(cl_icd_dispatch& layer) {
  layer.clCreateBuffer = createBuffer;
  layer.clRetainMemObject = [](cl_mem memory) {
    countReference(memory, true);
    return below.clRetainMemObject(memory);
  };
  layer.clReleaseMemObject = [](cl_mem memory) {
    countReference(memory, false);
    return below.clReleaseMemObject(memory);
  };
  layer.clSetKernelArg = setArgument;
  layer.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, auto... rest) {
    const cl_int status = below.clEnqueueNDRangeKernel(queue, kernel, rest...);
    if (status == CL_SUCCESS) afterLaunch(queue, kernel);
    return status;
  };
}
