#include "runtime/devices.h"

#include <algorithm>

#include <twofold/error.h>

#include "runtime/opencl/device.h"
#include "support/text.h"

namespace twofold {

std::vector<AvailableDevice> availableDevices() { return opencl::availableDevices(); }

std::shared_ptr<Device> openDevice(std::string choice) {
  if (choice.empty()) choice = environmentValue("TWOFOLD_DEVICE").value_or("");
  const std::vector<AvailableDevice> devices = availableDevices();
  const auto number = parseUnsigned(choice);
  if (number && *number < devices.size()) return devices[*number].open();
  const auto found = std::ranges::find_if(devices, [&](const AvailableDevice& device) {
    return choice.empty() ? !device.info.isCpu
                          : !number && device.info.name.find(choice) != std::string::npos;
  });
  if (found != devices.end()) return found->open();
  if (choice.empty()) return devices.front().open();
  throw UsageError(formatted("there is no device '{}'; 'twofold devices' lists them", choice));
}

}  // namespace twofold
