// The preloaded library's side of support/run_host.h.
#include "support/run_host.h"

#include <cstring>

#include <dlfcn.h>

#include "device/opencl/functions.h"
#include "intercept/child_environment.h"
#include "intercept/exports.h"
#include "intercept/opencl/interceptor.h"
#include "intercept/real_symbols.h"
#include "record/run_link.h"
#include "runtime/launch/covered_launches.h"
#include "support/initial_environment.h"
#include "support/origin.h"
#include "support/text.h"

namespace twofold {
namespace {

// An OpenCL loader's own functions lead to the hooks too, if it has taken this library as a layer.
const opencl::Api* apiBelowLayer(void* loader) {
  using Start = decltype(opencl::Api::clGetPlatformIDs);
  const auto start = reinterpret_cast<Start>(realDlsym()(loader, "clGetPlatformIDs"));
  if (!start) return nullptr;
  cl_uint platforms = 0;
  start(0, nullptr, &platforms);
  try {
    return &opencl::Interceptor::instance().next;
  } catch (const UsageError&) {
    return nullptr;
  }
}

void* beneathHooks(void* library, const char* wanted) {
#define TWOFOLD_MATCH(name, parameters)                                                            \
  if (const opencl::Api* api = std::strcmp(wanted, #name) == 0 ? apiBelowLayer(library) : nullptr) \
    return reinterpret_cast<void*>(api->name);
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_MATCH)
#undef TWOFOLD_MATCH
  return realDlsym()(library, wanted);
}

void* processFunction(const char* name) {
  static void* const kOwn = dlopen(ownLibrary(), RTLD_LAZY | RTLD_NOLOAD);
  return realDlsym()(kOwn, name);
}

}  // namespace

TWOFOLD_EXPORT const RunHost* twofoldRunHost(const char* version) {
  joinRun();
  // Another release has other journals.
  if (!RunLink::ofProcess() || std::strcmp(version, ownVersion()) != 0) {
    return nullptr;
  }
  static const RunHost kHost{beneathHooks, rememberedEnvironment().data(),
                             rememberedEnvironment().size(), exchangeCover, processFunction};
  return &kHost;
}

}  // namespace twofold
