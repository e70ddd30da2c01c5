// PyTorch's allocator tells its profiler of each block, by a call from one library into another.
// Listening to that gives `twofold watch` the extents of tensors. The symbol spells out the
// function's parameters, so a release that changes them is simply not heard.
#include "intercept/cuda/watch.h"
#include "intercept/exports.h"
#include "intercept/real_symbols.h"

#define TWOFOLD_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

namespace twofold::cuda {
namespace {

struct TorchDevice {
  int8_t type;
  int8_t index;
};

constexpr int8_t kCudaType = 1;

using Report = void (*)(void*, int64_t, size_t, size_t, TorchDevice);

// Python loads PyTorch out of the global scope, so only the caller's own libraries have it.
Report reportFor(const void* caller) {
  static const auto open = nextFunction<void* (*)(const char*, int)>("dlopen");
  Dl_info found{};
  void* library =
      dladdr(caller, &found) != 0 ? open(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return library ? reinterpret_cast<Report>(realDlsym()(library, TWOFOLD_REPORT_MEMORY))
                 : nextFunction<Report>(TWOFOLD_REPORT_MEMORY);
}

}  // namespace

TWOFOLD_EXPORT void twofoldReportMemory(void* address, int64_t change, size_t allocated,
                                        size_t reserved,
                                        TorchDevice device) __asm__(TWOFOLD_REPORT_MEMORY);

void twofoldReportMemory(void* address, int64_t change, size_t allocated, size_t reserved,
                         TorchDevice device) {
  static const Report report = reportFor(__builtin_return_address(0));
  if (device.type == kCudaType) {
    static const bool isWatched = guarded([] { return processRun()->watch.has_value(); });
    if (isWatched)
      tensorExtents().set(reinterpret_cast<uint64_t>(address), std::max<int64_t>(change, 0));
  }
  if (report) report(address, change, allocated, reserved, device);
}

}  // namespace twofold::cuda
