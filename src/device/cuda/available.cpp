#include "device/cuda/available.h"

#include <dlfcn.h>

#include "device/cuda/device.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

std::shared_ptr<Device> openInPrimaryContext(const Api& api, CUdevice device) {
  CUcontext context = nullptr;
  api.check(api.cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  return std::make_shared<CudaDevice>(api, Owned<CUcontext>(context, [&api, device](CUcontext) {
                                        api.cuDevicePrimaryCtxRelease(device);
                                      }));
}

}  // namespace

std::string whyNoDevices() {
  if (!dlopen(kDriverLibrary, RTLD_NOW))
    return formatted("there is no CUDA driver ({})", kDriverLibrary);
  return "the CUDA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
}

std::shared_ptr<Device> currentDevice() {
  const Api* api = programsApi();
  if (!api) throw UsageError(whyNoDevices());
  CUcontext context = nullptr;
  api->cuCtxGetCurrent(&context);
  if (!context) throw UsageError("no CUDA context is current; call cudaSetDevice first");
  return std::make_shared<CudaDevice>(*api, borrowed(context));
}

std::vector<AvailableDevice> availableDevices() {
  const Api* api = systemApi();
  int count = 0;
  if (!api || api->cuDeviceGetCount(&count) != CUDA_SUCCESS) return {};
  std::vector<AvailableDevice> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    if (api->cuDeviceGet(&device, ordinal) != CUDA_SUCCESS) continue;
    devices.push_back({describeDevice(*api, device),
                       [api, device] { return openInPrimaryContext(*api, device); }});
  }
  return devices;
}

}  // namespace twofold::cuda
