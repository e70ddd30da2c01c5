// Links the driver, and launches once as it is loaded and once in each step.
#include <array>

#include <cuda.h>
#include <dlfcn.h>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace {

constexpr const char* kCode = R"(.version 8.0
.target sm_80
.address_size 64
.visible .entry count(.param .u64 counters) {
  .reg .b32 %r<3>;
  .reg .b64 %rd<4>;
  ld.param.u64 %rd0, [counters];
  cvta.to.global.u64 %rd1, %rd0;
  mov.u32 %r0, %tid.x;
  mul.wide.u32 %rd2, %r0, 4;
  add.s64 %rd3, %rd1, %rd2;
  ld.global.u32 %r1, [%rd3];
  add.s32 %r2, %r1, 1;
  st.global.u32 [%rd3], %r2;
  ret;
})";

class Counter {
 public:
  Counter() noexcept {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoadData(&module, kCode);
    cuModuleGetFunction(&kernel_, module, "count");
    cuMemAlloc(&counters_, kThreads * sizeof(int));
    cuMemsetD32(counters_, 0, kThreads);
    count(cuLaunchKernel);
  }

  int count(decltype(&cuLaunchKernel) launch) {
    std::array<void*, 1> arguments{&counters_};
    launch(kernel_, 1, 1, 1, kThreads, 1, 1, 0, nullptr, arguments.data(), nullptr);
    int first = 0;
    cuMemcpyDtoH(&first, counters_, sizeof first);
    return first;
  }

 private:
  static constexpr unsigned kThreads = 32;
  CUfunction kernel_ = nullptr;
  CUdeviceptr counters_ = 0;
};

Counter counter;

}  // namespace

/// The host has one too.
EXPORTED const char* owner() { return "plug-in"; }

EXPORTED const char* ownerInScope() {
  return reinterpret_cast<decltype(&owner)>(dlsym(RTLD_DEFAULT, "owner"))();
}

/// Gives the number of launches so far, which is then 4.
EXPORTED int step() {
  using Launch = decltype(&cuLaunchKernel);
  counter.count(cuLaunchKernel);
  counter.count(reinterpret_cast<Launch>(dlsym(RTLD_DEFAULT, "cuLaunchKernel")));
  return counter.count(reinterpret_cast<Launch>(dlsym(RTLD_NEXT, "cuLaunchKernel")));
}
