// Makes a partitioned call fail, and answers the fault with a launch on the queue of that call.
#include <cstdio>

#include <CL/cl.h>
#include <twofold/partitions.h>

int main() try {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* source = "kernel void answer(global int* a) { *a = 1; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "answer", nullptr);
  cl_mem answer = clCreateBuffer(context, 0, sizeof(int), nullptr, nullptr);
  cl_mem output = clCreateBuffer(context, 0, sizeof(size_t), nullptr, nullptr);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&answer));

  const auto launch = [&](const twofold::FaultRecord& /*fault*/) {
    const size_t one = 1;
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr);
    clFinish(queue);
  };
  const auto writeIndex = [](const twofold::Replica& replica) {
    clEnqueueFillBuffer(static_cast<cl_command_queue>(replica.queue),
                        static_cast<cl_mem>(replica.buffers[0]), &replica.index, sizeof(size_t), 0,
                        sizeof(size_t), 0, nullptr, nullptr);
  };
  twofold::Partitions::onOpenCl(queue, {.onFault = launch})
      .run({{output, sizeof(size_t), true}}, writeIndex);
  return 1;
} catch (const twofold::FaultDetected&) {
  return 0;
} catch (const twofold::UsageError& noPartitions) {
  std::puts(noPartitions.what());
  return 77;
}
