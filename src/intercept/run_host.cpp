// The preloaded library's side of support/run_host.h.
#include "support/run_host.h"

#include <cstring>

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
#ifdef TWOFOLD_HAS_CUDA
#include "intercept/cuda/program_memory.h"
#endif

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

size_t shareMemory([[maybe_unused]] const void* memory, [[maybe_unused]] size_t bytes) {
#ifdef TWOFOLD_HAS_CUDA
  return guarded([&] {
    return cuda::shareBetweenReplicas(*cuda::Locked(), {reinterpret_cast<size_t>(memory), bytes});
  });
#else
  return 0;
#endif
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): as process_c.h has it
TWOFOLD_EXPORT size_t twofold_share(const void* memory, size_t bytes) {
  return shareMemory(memory, bytes);
}

TWOFOLD_EXPORT const RunHost* twofoldRunHost(const char* version) {
  joinRun();
  // A campaign reaches a kernel only through the hooks, and another release has other journals.
  if (!RunLink::ofProcess() || environmentValue(kInjectionVariable) ||
      std::strcmp(version, ownVersion()) != 0) {
    return nullptr;
  }
  static const RunHost kHost{beneathHooks, rememberedEnvironment().data(),
                             rememberedEnvironment().size(), exchangeCover, shareMemory};
  return &kHost;
}

}  // namespace twofold
