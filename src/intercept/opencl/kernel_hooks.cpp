// Kernels and their arguments.
#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

cl_kernel adopt(cl_kernel kernel, cl_program program) {
  if (!kernel) return kernel;
  KernelEntry entry{interceptor().programFor(program),
                    queryText(next().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME)};
  entry.arguments.resize(query<cl_uint>(next().clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS));
  interceptor().kernels.add(kernel, std::make_shared<KernelEntry>(std::move(entry)));
  return kernel;
}

cl_int createAll(cl_program program, cl_uint room, cl_kernel* kernels, cl_uint* countOut) {
  cl_uint count = 0;
  const cl_int status = next().clCreateKernelsInProgram(program, room, kernels, &count);
  if (status != CL_SUCCESS) return status;
  if (countOut) *countOut = count;
  for (cl_uint index = 0; kernels && index < std::min(count, room); ++index)
    adopt(kernels[index], program);
  return status;
}

cl_kernel clone(cl_kernel original, cl_int* status) {
  cl_kernel copy = next().clCloneKernel(original, status);
  const std::shared_ptr<KernelEntry> entry = interceptor().kernels.find(original);
  if (copy && entry) interceptor().kernels.add(copy, std::make_shared<KernelEntry>(*entry));
  return copy;
}

cl_int setArgument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  const cl_int status = next().clSetKernelArg(kernel, index, size, value);
  const std::shared_ptr<KernelEntry> entry = interceptor().kernels.find(kernel);
  if (status != CL_SUCCESS || !entry || index >= entry->arguments.size()) return status;
  if (value) {
    entry->arguments[index] = std::string(static_cast<const char*>(value), size);
  } else {
    entry->arguments[index] = LocalBytes{size};
  }
  return status;
}

}  // namespace

void forgetArgument(cl_kernel kernel, cl_uint index) {
  const std::shared_ptr<KernelEntry> entry = interceptor().kernels.find(kernel);
  if (entry && index < entry->arguments.size()) entry->arguments[index].reset();
}

void hookKernels(Api& hooks) {
  hooks.clCreateKernel = [](cl_program program, auto... rest) {
    return adopt(next().clCreateKernel(program, rest...), program);
  };
  hooks.clCreateKernelsInProgram = createAll;
  hooks.clCloneKernel = clone;
  countReferences<&Interceptor::kernels, &Api::clRetainKernel, &Api::clReleaseKernel>(hooks);
  hooks.clSetKernelArg = setArgument;
  hooks.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void* pointer) {
    forgetArgument(kernel, index);
    return next().clSetKernelArgSVMPointer(kernel, index, pointer);
  };
  hooks.clSetKernelExecInfo = [](cl_kernel kernel, auto... rest) {
    if (const auto entry = interceptor().kernels.find(kernel)) entry->followsSharedPointers = true;
    return next().clSetKernelExecInfo(kernel, rest...);
  };
}

}  // namespace twofold::opencl
