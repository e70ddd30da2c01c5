#include "device/devices.h"

#include <algorithm>

#include <twofold/error.h>

#include "device/cuda/available.h"
#include "device/opencl/device.h"
#include "support/text.h"

namespace twofold {
namespace {

std::shared_ptr<Device> openAmong(const std::vector<AvailableDevice>& devices,
                                  const std::string& choice) {
  const auto number = parseUnsigned(choice);
  if (number && *number < devices.size()) return devices[*number].open();
  const auto found = std::ranges::find_if(devices, [&](const AvailableDevice& device) {
    return choice.empty() ? !device.info.isCpu
                          : !number && device.info.name.find(choice) != std::string::npos;
  });
  if (found != devices.end()) return found->open();
  return choice.empty() && !devices.empty() ? devices.front().open() : nullptr;
}

}  // namespace

std::vector<AvailableDevice> availableDevices() {
  std::vector<AvailableDevice> cudaDevices = cuda::availableDevices();
  try {
    std::vector<AvailableDevice> devices = opencl::availableDevices();
    devices.insert(devices.end(), cudaDevices.begin(), cudaDevices.end());
    return devices;
  } catch (const UsageError& error) {
    if (cudaDevices.empty())
      throw UsageError(formatted("{}. Also, {}", error.what(), cuda::whyNoDevices()));
    return cudaDevices;
  }
}

std::shared_ptr<Device> openDevice(std::string choice) {
  if (choice.empty()) choice = environmentValue("TWOFOLD_DEVICE").value_or("");
  // Starting CUDA takes long, and the default must take OpenCL C.
  if (choice.empty()) return openAmong(opencl::availableDevices(), choice);
  if (auto device = openAmong(
          choice == cuda::kInName ? cuda::availableDevices() : availableDevices(), choice))
    return device;
  if (choice == cuda::kInName)
    throw UsageError("there is no device 'CUDA': " + cuda::whyNoDevices());
  throw UsageError(formatted("there is no device '{}'; 'twofold devices' lists them", choice));
}

}  // namespace twofold
