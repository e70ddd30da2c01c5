#include "device/opencl/api.h"

#include <cstdlib>

#include <dlfcn.h>

#include "device/opencl/functions.h"
#include "device/opencl/pocl_affinity.h"
#include "support/run_host.h"
#include "support/text.h"

namespace twofold::opencl {
namespace {

std::string nameOf(cl_int status) {
  switch (status) {
#define TWOFOLD_NAME(name) \
  case name: return #name;
    TWOFOLD_NAME(CL_BUILD_PROGRAM_FAILURE)
    TWOFOLD_NAME(CL_INVALID_ARG_INDEX)
    TWOFOLD_NAME(CL_INVALID_ARG_SIZE)
    TWOFOLD_NAME(CL_INVALID_BUFFER_SIZE)
    TWOFOLD_NAME(CL_INVALID_COMMAND_QUEUE)
    TWOFOLD_NAME(CL_INVALID_KERNEL_ARGS)
    TWOFOLD_NAME(CL_INVALID_KERNEL_NAME)
    TWOFOLD_NAME(CL_INVALID_WORK_GROUP_SIZE)
    TWOFOLD_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    TWOFOLD_NAME(CL_OUT_OF_HOST_MEMORY)
    TWOFOLD_NAME(CL_OUT_OF_RESOURCES)
#undef TWOFOLD_NAME
    default: return formatted("status {}", status);
  }
}

}  // namespace

Api resolveApi(const std::function<void*(const char*)>& find) {
  Api api{};
#define TWOFOLD_RESOLVE(name, parameters) \
  api.name = reinterpret_cast<decltype(api.name)>(find(#name));
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_RESOLVE)
  TWOFOLD_OTHER_OPENCL_FUNCTIONS(TWOFOLD_RESOLVE)
#undef TWOFOLD_RESOLVE
  return api;
}

namespace {

Api loadApi(void* (*find)(void*, const char*)) {
  choosePoclAffinity();
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!loader) {
    throw UsageError("there is no OpenCL loader (libOpenCL.so.1); install ocl-icd-libopencl1");
  }
  // As it starts, Khronos's loader cuts this list short in place, for our children too.
  const auto drivers = environmentValue("OCL_ICD_FILENAMES");
  const Api found = resolveApi([&](const char* name) { return find(loader, name); });
  if (drivers) {
    cl_uint platforms = 0;
    found.clGetPlatformIDs(0, nullptr, &platforms);
    setenv("OCL_ICD_FILENAMES", drivers->c_str(), /*overwrite=*/1);
  }
  return found;
}

}  // namespace

const Api& systemApi() {
  static const Api api = loadApi(findOwnFunction);
  return api;
}

const Api& programsApi() {
  static const Api api = loadApi(dlsym);
  return api;
}

void throwDriverError(cl_int status, const char* call) {
  throw DriverError(formatted("{} gave {}", call, nameOf(status)));
}

}  // namespace twofold::opencl
